#pragma once

#include <krpc/address.h>
#include <krpc/export.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "client/pending_calls.h"
#include "client/silence_meter.h"
#include "io/handshake_permit.h"
#include "io/socket.h"

namespace krpc::internal {

class Lane;
class Peer;

enum Traffic { kSmallCalls, kBulkCalls };

// What a wire gets to open a lane with. The socket may still be connecting.
struct Dialed {
  std::shared_ptr<Peer> peer;
  std::shared_ptr<EventLoop> loop;
  Socket socket;
  bool is_local;
  HandshakePermit& permit;
};

// On the loop: begins a wire's handshake, which lasts as long as the result is kept. `done` is called later, and may
// drop that.
using Dialer = std::shared_ptr<void> (*)(Dialed dialed, std::function<void(Result<std::shared_ptr<Lane>>)> done);

// One open connection to a peer, and its calls. This is the part that is the same on every wire, and each wire derives
// its connection from it. Any thread may call the public methods.
class KRPC_EXPORT Lane : public PendingCalls {
 public:
  // What its handshake has shown.
  struct Terms {
    bool encrypted = false;
    bool checks_required_features = true;
    bool answers_pings = false;
    RequestHistory::Place place{};   // As of a moment before.
    Duration lifetime = kNoTimeout;  // Of the credentials.
    bool carries_streams = true;
    const Codec* codec = nullptr;
  };

  const Terms& terms() const { return terms_; }

  // On the loop, once: begins to read, and to count its idle time.
  void Open();

  // False once it has closed, has been asked to, or its credentials are about to expire.
  bool TakesCalls(TimePoint now) const { return !closed() && now < retires_at_.load(std::memory_order_relaxed); }

  // Sets which calls it is for. From then on it may be closed for being idle.
  void Assign(Traffic traffic);
  // The same, if it has no calls and is not still sending the rest of one that was given up.
  bool AssignIfClear(Traffic traffic);

  struct Placement {
    uint64_t method_key;  // See BulkMethods.
    // What the lane must still be for, unless it stands in for another.
    std::optional<Traffic> traffic{};
    // Leaves the writing to the lane's loop, so that one thread can keep several lanes and cores busy.
    bool loop_writes = false;
  };

  // As Transport::Start. False, with the call untouched, if the lane has closed or is now for other calls.
  bool Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request, const Placement& placement);

  // Takes no more calls, and closes when those in flight have ended.
  void Retire();

  bool CloseIfIdle() final;
  std::optional<ClientStats::Connection> Describe() final;

 protected:
  Lane(std::shared_ptr<Peer> peer, std::shared_ptr<EventLoop> loop, const Terms& terms);

  // For the wire.

  Peer& peer() const { return *peer_; }
  // Completes a call that was taken for its answer.
  void Answer(Entry& entry, Outcome&& outcome, WakeBatch& wake);
  // The server has said that it will refuse further calls.
  void NoteDraining();

  // The wire's part.

  // On the loop.
  virtual void StartReading() = 0;
  virtual Result<OutboundFrame> Encode(int32_t call_id, const OutboundRequest& request) = 0;
  // Under the lock. It changes nothing if it throws.
  virtual Ticket EnqueueLocked(OutboundFrame&& frame, CallControl& call, WakeBatch& wake) = 0;
  // `is_alone` if the lane had no other call.
  virtual void SendQueued(bool is_blocking, bool is_alone, bool loop_writes) = 0;
  virtual size_t unsent_bytes() const = 0;
  // Under the lock, while there are no calls. Whether the server has gone, though nobody has read that yet.
  virtual bool HasServerGoneLocked() = 0;
  // On the loop, if the server answers pings. The first is whether any byte has come since it was last asked.
  virtual bool HasHeardFromServer() = 0;
  virtual void SendPing() = 0;

  void OnClosed() override;
  void TearDown() override;

 private:
  Status AddAndEnqueueLocked(Entry&& entry, const OutboundRequest& request, OutboundFrame&& frame, WakeBatch& wake)
      KRPC_REQUIRES(mutex_);
  bool NoteSending(RequestHistory& history, TimePoint now) const;
  void WatchForIdleness();
  void WatchForSilence();

  const std::shared_ptr<Peer> peer_;
  const Terms terms_;
  const TimePoint opened_at_;
  std::atomic<TimePoint> retires_at_ = kNoDeadline;
  TimePoint last_call_at_ KRPC_GUARDED_BY(mutex_);
  std::optional<Traffic> traffic_ KRPC_GUARDED_BY(mutex_);
  LoopSignal retired_;
  LoopTimer idle_timer_;

  bool should_watch_for_silence_ KRPC_GUARDED_BY(mutex_);  // From the next call on.
  LoopSignal owed_an_answer_;
  PacingTimer silence_timer_;
  std::optional<SilenceMeter> silence_;  // Absent while it is not watched.
  bool has_pinged_ = false;
};

}  // namespace krpc::internal
