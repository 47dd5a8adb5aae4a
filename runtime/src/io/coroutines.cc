#include <krpc/coroutines.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <string>

#include "base/mutex.h"
#include "base/text.h"
#include "base/user_code.h"

namespace krpc::internal {
namespace {

// On a copy, as a task that this ends may destroy the original.
void RequestStop(const std::stop_source& source) { std::stop_source(source).request_stop(); }

}  // namespace

// These have linkage, as GCC wants that of all that is in the frame of an exported coroutine.

using OnStop = std::stop_callback<std::function<void()>>;

struct CancelTimer {
  void operator()(const Timer* timer) const { timer->Cancel(); }
};

// What a Race shares with its runners, which may outlast it.
class RaceState {
 public:
  RaceState(size_t runners, size_t needed, Rest rest) : runners_(runners), needed_(needed), rest_(rest) {
    tally_.ended.reserve(runners);
  }

  std::stop_token token() const { return stop_.get_token(); }
  Rendezvous& over() { return over_; }

  static Task<> Run(std::shared_ptr<RaceState> self, size_t index, Task<bool> runner) {
    bool succeeded = false;
    try {
      Task<bool> running = std::move(runner);  // So that all it holds is gone before it counts as ended.
      succeeded = co_await running;
    } catch (...) {
      self->NoteException();
    }
    self->Update([&](Tally& tally) {
      tally.ended.push_back(index);
      self->successes_ += succeeded ? 1 : 0;
    });
  }

  // Applies `change`, and does what follows from it.
  void Update(const auto& change) {
    MutexLock lock(mutex_);
    if (is_over_) return;
    change(tally_);
    const size_t running = runners_ - tally_.ended.size();
    const bool is_decided = tally_.was_stopped || thrown_ || successes_ >= needed_ || successes_ + running < needed_;
    const bool is_over = is_over_ = running == 0 || (is_decided && rest_ == Rest::kLeave);
    lock.Unlock();
    if (is_over) {
      over_.Set();
    } else if (is_decided) {
      RequestStop(stop_);
    }
  }

  // Once it is over.
  Tally TakeTally() {
    const MutexLock lock(mutex_);
    if (thrown_) std::rethrow_exception(thrown_);
    return std::move(tally_);
  }

 private:
  void NoteException() {
    const MutexLock lock(mutex_);
    if (is_over_ || thrown_) return LogCurrentException("one of several tasks");
    thrown_ = std::current_exception();
  }

  const size_t runners_;
  const size_t needed_;
  const Rest rest_;
  const std::stop_source stop_;
  Rendezvous over_;

  Mutex mutex_;
  Tally tally_ KRPC_GUARDED_BY(mutex_);
  size_t successes_ = 0;  // Changed within Update.
  std::exception_ptr thrown_ KRPC_GUARDED_BY(mutex_);
  bool is_over_ KRPC_GUARDED_BY(mutex_) = false;
};

Task<Tally> Race(std::vector<Task<bool>> runners, size_t needed, Rest rest) {
  const TaskPromise* const task = co_await ThisTask();
  const auto state = std::make_shared<RaceState>(runners.size(), needed, rest);
  // All are made before any starts, so that a lack of memory leaves none running that refers to the awaiter's locals.
  std::vector<Task<>> runs;
  runs.reserve(runners.size());
  for (size_t i = 0; i < runners.size(); ++i) runs.push_back(RaceState::Run(state, i, std::move(runners[i])));
  const OnStop on_stop(task->context->stop,
                       [&state] { std::shared_ptr(state)->Update([](Tally& tally) { tally.was_stopped = true; }); });
  for (Task<>& run : runs) StartTask(std::move(run), {task->context->executor, state->token()});
  state->Update([](Tally& /*tally*/) {});  // The outcome may be known without any of them.
  Rendezvous& over = state->over();
  co_await over;
  co_return state->TakeTally();
}

Status CheckQuorum(size_t needed, const std::vector<Status>& outcomes, const Tally& tally) {
  constexpr size_t kMostNamed = 5;
  if (std::cmp_greater_equal(std::ranges::count_if(outcomes, &Status::ok), needed)) return {};
  if (tally.was_stopped) return TaskStopped();
  std::string text = "no quorum of " + std::to_string(needed) + " among " + std::to_string(outcomes.size());
  // Only those that decided it. The others were stopped because of them.
  const size_t deciding = outcomes.size() + 1 - std::min(needed, outcomes.size() + 1);
  size_t named = 0;
  for (const size_t index : tally.ended) {
    if (outcomes[index].ok() || named == std::min(deciding, kMostNamed)) continue;
    text += (named++ == 0 ? ": " : "; ") + outcomes[index].ToString();
  }
  return Status::ServiceUnavailable(std::move(text));
}

Task<> StopOn(std::stop_token token, Task<> task) {
  TaskPromise* const self = co_await ThisTask();
  const std::stop_source either;
  const std::function<void()> stop = [&either] { RequestStop(either); };
  const OnStop on_token(token, stop);
  const OnStop on_own(self->context->stop, stop);
  self->SetContext(self->context->executor, either.get_token());
  co_await task;
}

Task<Status> StopAfter(IoThreads& io, Duration limit, Task<> task) {
  const std::stop_source expiry;
  // It also expires if the timer is dropped, as when the threads stop, so that the wait still has an end.
  std::shared_ptr<void> expirer(nullptr, [expiry](void* /*nothing*/) { RequestStop(expiry); });
  Timer timer = io.RunAfter(limit, [expirer = std::move(expirer)] {});
  const std::unique_ptr<Timer, CancelTimer> cancel(&timer);
  co_await StopOn(expiry.get_token(), std::move(task));
  co_return expiry.stop_requested() ? Status::TimedOut("the wait did not end in " + DurationText(limit)) : Status();
}

}  // namespace krpc::internal
