#pragma once

#include <krpc/export.h>
#include <krpc/stats.h>

#include <atomic>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "client/call_table.h"
#include "client/transport.h"
#include "io/watchers.h"

namespace krpc::internal {

class ClientCore;

// Holds calls until each ends: by its answer, its deadline, a cancel or Close. Whoever takes a call from the table
// completes it, so no two of those can. The client owns it from ClientCore::Register until it has closed.
// Any thread may call the public methods.
class KRPC_EXPORT PendingCalls : public CallHolder, public std::enable_shared_from_this<PendingCalls> {
 public:
  const std::shared_ptr<EventLoop>& loop() const { return loop_; }
  bool closed() const { return closed_; }
  size_t call_count() const { return call_count_.load(std::memory_order_relaxed); }

  void Interrupt(uint64_t call_id, Interruption why) final;

  // Fails every call with `reason`. If that says kNotRun, it holds even for the calls that were sent.
  void Close(const Status& reason);

  // Once it has closed.
  Status close_reason();
  // The same, but OK if it closed with no calls to fail.
  Status failure();

  // Closes a connection that has no calls, to free its descriptor. False if this is not one.
  virtual bool CloseIfIdle() { return false; }

  virtual std::optional<ClientStats::Connection> Describe() { return std::nullopt; }

 protected:
  using Entry = CallTable::Entry;

  PendingCalls(std::shared_ptr<ClientCore> client, std::shared_ptr<EventLoop> loop);

  ClientCore& client() const { return *client_; }
  uint64_t NextCallId() { return next_call_id_.fetch_add(1, std::memory_order_relaxed); }

  // Checks the client's limits, and becomes the call's holder. After a failure the call is the starter's to complete.
  Result<Entry*> AddLocked(Entry&& entry, const OutboundRequest& request, size_t unsent_bytes) KRPC_REQUIRES(mutex_);
  std::optional<Entry> TakeLocked(int32_t wire_id, WakeBatch& wake) KRPC_REQUIRES(mutex_);
  // Undoes AddLocked.
  void RemoveLocked(const Entry& entry) KRPC_REQUIRES(mutex_);

  // Refuses further calls, for which Close must follow.
  void SealLocked(const Status& reason) KRPC_REQUIRES(mutex_);
  // The same. False if there are some now.
  bool SealIfEmpty();
  bool SealIfEmptyLocked() KRPC_REQUIRES(mutex_);
  // As Close does, but it stays open.
  void FailAll(const Status& reason);

  // For a call that has been taken. This thread is on a loop or holds a ShutdownDelay.
  static void Complete(Entry& entry, Outcome&& outcome, WakeBatch& wake);

  // A call is leaving the table. Under the lock.
  virtual void OnTakenLocked(const Entry& /*entry*/, WakeBatch& /*wake*/) {}
  // Takes back what can be of a call that is given up, and gives true if it may have reached its server.
  virtual bool Withdraw(const Entry& entry, bool is_cancelled) = 0;
  // On the loop. False while an answer that came by `now` may be unread. The same `now` is then asked about again.
  virtual bool HasReadAllUpTo(TimePoint /*now*/) { return true; }
  // Before the calls fail. It may be called again.
  virtual void OnClosed() {}
  // On the loop, after that: stops all timers and watchers.
  virtual void TearDown() {}

  Mutex mutex_;
  CallTable calls_ KRPC_GUARDED_BY(mutex_);
  Status close_reason_ KRPC_GUARDED_BY(mutex_);  // OK if it closed with no calls to fail.

 private:
  void SetDeadlineTimer();
  void OnDeadline(TimePoint now);
  void GiveUp(Entry& entry, const Status& reason, Execution if_sent, bool is_cancelled = false);

  const std::shared_ptr<ClientCore> client_;
  const std::shared_ptr<EventLoop> loop_;
  std::atomic<uint64_t> next_call_id_ = 0;

  // They change under the lock, and are read without it.
  std::atomic<bool> closed_ = false;
  std::atomic<size_t> call_count_ = 0;

  TimePoint deadline_timer_at_ KRPC_GUARDED_BY(mutex_) = kNoDeadline;
  LoopSignal deadline_moved_;
  LoopSignal tear_down_;

  // On the loop.
  LoopTimer deadline_timer_;
  PacingTimer reading_timer_;
};

}  // namespace krpc::internal
