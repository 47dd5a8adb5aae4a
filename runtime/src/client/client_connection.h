#pragma once

#include <krpc/stats.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "client/brief_poll.h"
#include "client/call_table.h"
#include "client/connector.h"
#include "connection/connection.h"

namespace krpc::internal {

// One connection of a client, from its first call to its close. Any thread may call the public methods.
//
// One thread at a time reads the socket. That is the loop while there are asynchronous calls. While there are only
// blocking ones, the loop lends the socket to their callers, who take turns: a caller that reads its own response
// needs no other thread to wake it.
class ClientConnection final : public Connection {
 public:
  explicit ClientConnection(std::shared_ptr<Peer> peer);

  void Connect();

  // Fails every call with `reason`. If that says kNotRun, it holds even for the calls that were sent.
  void Close(const Status& reason);
  bool closed() const { return closed_; }
  // False also once its credentials are about to expire. It then closes when its calls have ended.
  bool TakesCalls(TimePoint now) const { return !closed_ && now < retires_at_.load(std::memory_order_relaxed); }

  int32_t NextCallId() {
    return static_cast<int32_t>(next_call_id_.fetch_add(1, std::memory_order_relaxed) & INT32_MAX);
  }

  // After a failure, nothing was sent and the call is still the starter's to finish.
  Status Start(int32_t call_id, TimePoint deadline, SentCall&& sent, OutboundFrame&& frame);

  void Cancel(int32_t call_id, const OutboundCall& call);

  // For a blocking caller that was granted the socket: reads until its call has left the table.
  void ReadOnThisThread(const OutboundCall& call);

  // For a blocking caller that was counted in `callers_waking_`.
  void OnCallerAwake();

  ClientStats::Connection Describe();

 private:
  enum class Reader { kLoop, kCaller, kNobody };

  struct Response {
    Response(SentCall&& answered, bool error, Payload&& body)
        : sent(std::move(answered)), is_error(error), payload(std::move(body)) {}

    SentCall sent;
    bool is_error;
    Payload payload;
    Status failure{};  // In place of a payload that was too large.
    ClientCore::ShutdownDelay shutdown_delay{};
  };

  std::shared_ptr<ClientConnection> Self() { return std::static_pointer_cast<ClientConnection>(shared_from_this()); }

  bool ClosedWhileIdleLocked();
  Status AdmitLocked(int32_t call_id, const SentCall& sent) const;
  void OnConnected(Result<Connector::Established> established);
  void TearDown();
  void CloseWhenIdle(TimePoint from);
  // False if an exactly-once call must not go to this server.
  bool MaySendLocked(OutboundCall& call) const;

  // Deadlines and cancellation.
  void SetDeadlineTimer();
  void OnDeadline();
  // Ends calls that were just taken from the table, and releases the lock. True if any of them may have run.
  bool GiveUp(std::unique_lock<std::mutex>& lock, const std::vector<SentCall>& calls,
              Status (*reason)(const SentCall&));

  // Reading, by whoever is the reader.
  void OnReadable() override;
  Status Receive(const Stream& stream, std::span<char> scratch, std::vector<Response>& responses);
  Status Parse(std::string_view input, std::vector<Response>& responses);
  void Deliver(std::vector<Response>& responses, const Status& read_status);

  // Passing the socket between readers.
  void LendIfOnlyCallersWait();
  void PassReading(std::unique_lock<std::mutex>& lock);
  void ReturnToLoopLocked();
  void SetReclaimTimer();

  const std::shared_ptr<Peer> peer_;
  std::atomic<uint32_t> next_call_id_ = 0;

  // Blocking callers that have been answered and have yet to run. They are likely to call again, so a caller leaves its
  // frame for the last of them to write, and one system call serves them all.
  std::atomic<size_t> callers_waking_ = 0;

  // The reader's.
  FrameReader<wire::ResponseHeader> frames_;
  bool answered_any_ = false;
  LoneSpin lone_spin_;

  // On the loop.
  std::optional<Connector> connector_;
  LoopTimer deadline_timer_;
  LoopTimer reclaim_timer_;
  LoopTimer retire_timer_;

  std::mutex mutex_;  // Guards what follows. The atomics change under it, and are read without it.
  std::atomic<bool> closed_ = false;
  std::atomic<TimePoint> retires_at_ = kNoDeadline;
  Status close_reason_;
  std::shared_ptr<const Stream> open_stream_;  // Null before negotiation has ended, and after Close.
  ServerFeatures server_features_;             // All of them, until known otherwise.
  RequestHistory::Place place_when_opened_;
  TimePoint opened_at_;
  CallTable calls_;
  TimePoint last_idle_at_;  // When a call last found no other. In real time, whatever the clock.
  TimePoint deadline_timer_at_ = kNoDeadline;
  Reader reader_ = Reader::kLoop;
  std::atomic<const OutboundCall*> reading_call_ = nullptr;  // Null once that call has left the table.
  std::shared_ptr<const Doorbell> reader_doorbell_;          // Made when the socket is first lent.
};

}  // namespace krpc::internal
