#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "client/lane.h"
#include "wire/krpc/client_negotiation.h"
#include "wire/krpc/connection.h"
#include "wire/krpc/frame_reader.h"
#include "wire/krpc/handshake.h"
#include "wire/krpc/read_turn.h"

namespace krpc::internal {

// A lane on Kudu's wire.
class ClientConnection final : public Lane, private Connection {
 public:
  // A Dialer.
  static std::shared_ptr<void> Dial(Dialed dialed, std::function<void(Result<std::shared_ptr<Lane>>)> done);

  ClientConnection(std::shared_ptr<Peer> peer, std::shared_ptr<EventLoop> loop, const Terms& terms,
                   Handshake::Established established, ServerFeatures features);

 private:
  class Responses;

  static constexpr uint32_t kWatchReads = kFirstFreeChore;

  // Lane.
  void StartReading() override;
  Result<OutboundFrame> Encode(int32_t call_id, const OutboundRequest& request) override;
  Ticket EnqueueLocked(OutboundFrame&& frame, CallControl& call, WakeBatch& wake) override;
  void SendQueued(bool is_blocking, bool is_alone, bool loop_writes) override;
  size_t unsent_bytes() const override { return sender().unsent_bytes(); }
  bool HasServerGoneLocked() override;
  bool HasHeardFromServer() override;
  void SendPing() override;
  void OnTakenLocked(const Entry& entry, WakeBatch& wake) override {
    if (!entry.is_attended) turn_.Remove(entry.sink->control(), wake);
  }
  bool Withdraw(const Entry& entry, bool is_cancelled) override;
  bool HasReadAllUpTo(TimePoint now) override;
  void WaitFor(CallControl& call, bool was_offered_reading) override;
  void OnCallerAwake() override;
  void OnClosed() override;
  void TearDown() override;

  // Connection.
  std::shared_ptr<const void> Share() override { return shared_from_this(); }
  void OnReadable() override;
  void DoChores(uint32_t /*chores*/) override { StartWatchingReads(); }
  void BeginWait(CallControl& thread) override;
  void EndWait(CallControl& thread) override;
  void SetAttended(int32_t call_id, bool is_attended) override;

  // Null if the call has ended, or is no stream.
  std::shared_ptr<Stream> FindStream(int32_t call_id);

  const std::shared_ptr<ByteStream> bytes_;
  const ServerFeatures features_;
  const std::shared_ptr<BufferPool> buffers_;
  ReadTurn turn_;
  std::atomic<uint64_t> bytes_read_ = 0;

  // They go with the turn.
  FrameReader<wire::ResponseHeader> frames_;
  bool answered_any_ = false;
  Status read_failure_;

  // On the loop.
  std::string surplus_;
  size_t calls_before_read_ = SIZE_MAX;  // While it delivers what it has read.
  TimePoint judging_at_ = kNoDeadline;
  uint64_t bytes_to_judge_by_ = 0;
  uint64_t bytes_heard_ = 0;

  TimePoint last_idle_at_ KRPC_GUARDED_BY(mutex_);  // When a call last found no other, in real time.
};

}  // namespace krpc::internal
