// The caller's end of a call, as whatever carries that call sees it.
#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/metadata.h>
#include <krpc/status.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "base/wait_queue.h"
#include "call/payload.h"

namespace krpc::internal {

class CallControl;
class Stream;

enum class Interruption { kCancelled, kTimedOut };

// Whatever has a call at the moment and must complete it: a lane, a lane that is opening, or a retry that is waiting.
class KRPC_EXPORT CallHolder {
 public:
  virtual ~CallHolder() = default;

  // Completes the call unless that has been done, or it has gone to another holder.
  virtual void Interrupt(uint64_t call_id, Interruption why) = 0;

  // On a blocking caller's thread. Returns when the call has ended, or sooner. See CallControl::OfferReading.
  virtual void WaitFor(CallControl& call, bool was_offered_reading);

  // For a caller that was told to ReportWaking.
  virtual void OnCallerAwake() {}
};

// Joins a caller to the present holder of its call, to cancel it and to wait for it. Any thread may call it.
class KRPC_EXPORT CallControl {
 public:
  // `blocking` means that the starter will call Wait at once, and may be asked to read the socket meanwhile.
  CallControl(WaitQueue& sleepers, const Clock& clock, bool blocking)
      : clock_(clock), blocking_(blocking), flags_(sleepers) {}

  bool blocking() const { return blocking_; }
  // Null for a unary call. It lasts until the call is completed.
  Stream* stream() const { return stream_; }
  std::shared_ptr<Stream> ShareStream() const;

  // For the caller.

  // Before any other thread has the call.
  void set_deadline(TimePoint deadline) { deadline_ = deadline; }
  void set_stream(Stream* stream) { stream_ = stream; }
  void Interrupt(Interruption why);
  void Wait();

  // Two steps race, and each is true if the other came first.
  bool Finish(WakeBatch& wake) { return (flags_.Set(kFinished, wake) & kHasCallback) != 0; }
  bool NoteCallback() { return (flags_.Set(kHasCallback) & kFinished) != 0; }

  // For a holder.

  // Fails if the call has been interrupted. The holder must then complete it.
  std::optional<Interruption> Attach(std::weak_ptr<CallHolder> holder, uint64_t call_id);

  // Wakes the caller, so that it comes to the holder's WaitFor.
  void OfferReading(WakeBatch& wake) { flags_.Set(kOfferedReading, wake); }
  // Call it before the call is completed.
  void ReportWaking() { flags_.Set(kReportsWaking); }

  // For a holder's WaitFor.

  bool has_callback() const { return (flags_.Get() & kHasCallback) != 0; }
  bool has_news() const { return (flags_.Get() & kNews) != 0; }
  Duration TimeLeft() const { return deadline_ == kNoDeadline ? kNoTimeout : deadline_ - clock_.Now(); }
  // Blocks until there is news. If the holder's loop is too late in timing the call out, this does it.
  void Sleep();

  // The holder's, to keep its blocking calls in a list.
  CallControl* previous = nullptr;
  CallControl* next = nullptr;

 private:
  enum : uint32_t { kFinished = 1, kHasCallback = 2, kOfferedReading = 4, kReportsWaking = 8 };
  static constexpr uint32_t kNews = kFinished | kOfferedReading;

  std::shared_ptr<CallHolder> holder();

  const Clock& clock_;
  const bool blocking_;
  TimePoint deadline_ = kNoDeadline;
  Stream* stream_ = nullptr;
  WaitFlags flags_;

  Mutex mutex_;
  std::weak_ptr<CallHolder> holder_ KRPC_GUARDED_BY(mutex_);
  uint64_t call_id_ KRPC_GUARDED_BY(mutex_) = 0;
  std::optional<Interruption> interruption_ KRPC_GUARDED_BY(mutex_);
};

struct Outcome {
  Status status;
  Payload payload{};
  // The status is the peer's own, not a failure to reach it.
  bool is_answer = false;
  // This thread is reading a socket and is within none of the application's code, so it may run a callback.
  bool is_reader = false;
  std::vector<MetadataEntry> metadata{};
  // The status is a mock's, which the caller gets without the name of the method and the address.
  bool is_verbatim = false;
};

// Where the outcome of a call goes: to its caller, or to a transport that is between them.
class CallSink {
 public:
  explicit CallSink(CallControl* control) : control_(control) {}
  virtual ~CallSink() = default;

  CallControl& control() const { return *control_; }

  // One of these is called once, with no lock held.
  virtual void Complete(Outcome&& outcome, WakeBatch& wake) = 0;
  void Fail(const Status& cause, Execution execution);

 private:
  CallControl* const control_;
};

// The status of a call whose time limit was `timeout`.
Status StatusOf(Interruption why, Duration timeout, bool is_stream_under_way = false);

// For when there is no memory to make a status that says more.
KRPC_EXPORT const Status& OutOfMemory();

// Status::WithExecution for a call that must end even if memory has run out.
Status WithExecution(const Status& failure, Execution execution);

}  // namespace krpc::internal
