#include "io/loop_group.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/machine.h"
#include "base/thread.h"
#include "base/time.h"
#include "base/user_code.h"

namespace krpc::internal {
namespace {

// How long a loop may be left. Shorter costs more wake-ups of the watchdog; longer lets one blocked handler delay
// others.
constexpr std::chrono::nanoseconds kPatience = std::chrono::microseconds(500);

// For a driver that is not blocked: how much more it may compute, and how long it may wait for a core.
constexpr std::chrono::nanoseconds kFurtherWork = kPatience / 2;
constexpr std::chrono::nanoseconds kLongestPatience = std::chrono::milliseconds(8);

constexpr Duration kSpareLifetime = std::chrono::seconds(30);
constexpr int kMostDefaultLoops = 16;

thread_local const LoopGroup* group_of_this_thread = nullptr;

int64_t RealNanos() { return std::chrono::nanoseconds(RealNow().time_since_epoch()).count(); }

bool IsAway(int64_t absence) { return (absence & 1) != 0; }

}  // namespace

void LoopGroup::Start(int loop_count, std::optional<Duration> busy_poll) {
  busy_poll_ = busy_poll;
  status_ = StartLoops(loop_count).Prepend("cannot start the I/O threads");
}

Status LoopGroup::StartLoops(int loop_count) {
  if (loop_count < 0) return Status::InvalidArgument("IoOptions::threads is negative");
  if (busy_poll_ && (*busy_poll_ < Duration::zero() || *busy_poll_ > std::chrono::seconds(1))) {
    return Status::InvalidArgument("IoOptions::busy_poll must be from 0 to 1 s");
  }
  slots_ = std::vector<Slot>(loop_count > 0 ? loop_count : std::min(CoreCount(), kMostDefaultLoops));
  const MutexLock lock(mutex_);
  for (int i = 0; i < std::max(loop_count, 1); ++i) KRPC_RETURN_IF_ERROR(AddLoopLocked());
  return {};
}

Status LoopGroup::AddLoopLocked() {
  Result<std::shared_ptr<EventLoop>> loop = EventLoop::Create({started_, clock_, busy_poll_, [this] {
                                                                 if (HaveWatchdog()) WakeWatchdog(Vigilance::kDozing);
                                                               }});
  if (!loop.ok()) return loop.status();
  Slot& slot = slots_[started_];
  slot.loop = std::move(*loop);
  KRPC_RETURN_IF_ERROR(AddThreadLocked(&slot));
  ++running_loops_;
  ++started_;
  return {};
}

void LoopGroup::Stop() {
  // A thread cannot wait for itself. The threads keep this object alive, so they can be left to finish.
  const bool wait = group_of_this_thread != this;
  const MutexLock lock(mutex_);
  stopping_ = true;
  for (const Slot& slot : started()) slot.loop->RequestStop();
  while (!threads_.empty()) {
    std::thread thread = std::move(threads_.back());
    threads_.pop_back();
    const MutexUnlock unlock(mutex_);
    wait ? thread.join() : thread.detach();
  }
  abandoned_ = true;
}

std::shared_ptr<EventLoop> LoopGroup::NextLoop() {
  if (!status_.ok()) return nullptr;
  const std::span<Slot> slots = started();
  return slots[next_slot_.fetch_add(1, std::memory_order_relaxed) % slots.size()].loop;
}

LoopGroup::Lease LoopGroup::LeaseLoop() {
  if (!status_.ok()) return nullptr;
  const MutexLock lock(mutex_);
  if (!stopping_ && started_ < slots_.size() &&
      std::ranges::all_of(started(), [](const Slot& slot) { return *slot.connections > 0; })) {
    std::ignore = AddLoopLocked();  // Failing that, the others share the work.
  }
  // A client opens another lane because its first is busy, so a busy loop loses to one with a connection more.
  Slot* best = nullptr;
  size_t least = SIZE_MAX;
  for (Slot& slot : started()) {
    const size_t load = 2 * *slot.connections + (slot.loop->TakeWasBusy() ? 3 : 0);
    if (load < least) std::tie(best, least) = std::pair(&slot, load);
  }
  ++*best->connections;
  return {best->loop.get(), [loop = best->loop, count = best->connections](EventLoop* /*loop*/) { --*count; }};
}

void LoopGroup::WaitForPostedTasks() {
  if (!status_.ok()) return;
  for (const Slot& slot : started()) slot.loop->PostAndWait([] {});
}

Status LoopGroup::AddThreadLocked(Slot* slot) {
  threads_.reserve(threads_.size() + 1);  // A running thread that is dropped would end the process.
  Result<std::thread> thread = StartThread("krpc-io", [self = shared_from_this(), slot] { self->RunThread(slot); });
  if (!thread.ok()) return thread.status();
  abandoned_ ? thread->detach() : threads_.push_back(std::move(*thread));
  if (slot == nullptr) ++standing_by_;
  return {};
}

void LoopGroup::RunThread(Slot* slot) {
  group_of_this_thread = this;
  if (slot == nullptr) slot = StandBy();
  for (; slot != nullptr; slot = StandBy()) {
    Drive(*slot);
    const MutexLock lock(mutex_);
    ++standing_by_;
    have_watchdog_ = true;
  }
}

void LoopGroup::Drive(Slot& slot) {
  EventLoop& loop = *slot.loop;
  std::vector<std::shared_ptr<OffLoopWork>> work;
  slot.driver = ThreadId();
  slot.drivers_clock = ThreadClock();
  loop.Enter();
  loop.HandOverWork();  // That of a driver which was displaced.
  do {
    loop.RunTasks();
    if (loop.off_loop_work().empty()) continue;
    if (!RunOffLoopWork(slot, work)) return;
    loop.RunTasks();
  } while (loop.Poll());
  EventLoop::Leave();

  const MutexLock lock(mutex_);
  if (--running_loops_ > 0) return;
  watchdog_wake_.NotifyOne();
  spare_wake_.NotifyAll();
}

bool LoopGroup::RunOffLoopWork(Slot& slot, std::vector<std::shared_ptr<OffLoopWork>>& work) {
  EventLoop& loop = *slot.loop;
  // The loop keeps its list, for a watchdog that takes over.
  RunLoggingExceptions("the runtime", [&] {
    if (HaveWatchdog()) work = loop.off_loop_work();
  });
  if (work.empty()) {
    loop.HandOverWork();
    return true;
  }
  EventLoop::Leave();
  int64_t absence = std::max(RealNanos(), slot.absence.load(std::memory_order_relaxed)) | 1;
  slot.absence = absence;
  WakeWatchdog(Vigilance::kAlert);

  std::erase_if(work, [](const std::shared_ptr<OffLoopWork>& each) {
    bool wants_more = true;
    RunLoggingExceptions("the runtime", [&] { wants_more = each->RunBriefly(); });
    return !wants_more;
  });

  if (!slot.absence.compare_exchange_strong(absence, absence + 1)) return false;
  loop.Enter();
  loop.off_loop_work().swap(work);
  work.clear();
  return true;
}

// The first starts when it is first needed, so a client that makes only blocking calls has none.
bool LoopGroup::HaveWatchdog() {
  if (have_watchdog_) return true;
  const MutexLock lock(mutex_);
  have_watchdog_ = standing_by_ > 0 || AddThreadLocked(nullptr).ok();
  return have_watchdog_;
}

void LoopGroup::WakeWatchdog(Vigilance needed) {
  if (needed == Vigilance::kAlert && vigilance_ == needed) return;
  MutexLock lock(mutex_);
  if (vigilance_ >= needed) return;
  vigilance_ = needed;
  lock.Unlock();
  watchdog_wake_.NotifyOne();
}

LoopGroup::Slot* LoopGroup::StandBy() {
  const MutexLock lock(mutex_);
  while (watchdog_on_duty_ && running_loops_ > 0) {
    if (spare_wake_.WaitFor(mutex_, kSpareLifetime) || !watchdog_on_duty_ || stopping_) continue;
    const auto own = std::ranges::find(threads_, std::this_thread::get_id(), &std::thread::get_id);
    own->detach();
    threads_.erase(own);
    --standing_by_;
    return nullptr;
  }
  watchdog_on_duty_ = true;
  Slot* const taken = WatchLocked();
  watchdog_on_duty_ = false;
  --standing_by_;
  if (taken != nullptr) {
    have_watchdog_ = false;
    RunLoggingExceptions("the runtime", [this] {
      mutex_.AssumeHeld();
      have_watchdog_ = standing_by_ > 0 || AddThreadLocked(nullptr).ok();
    });
    spare_wake_.NotifyOne();
  }
  return taken;
}

// A driver that has only lost its core is left alone. Another would wait for a core too, and the method that was
// running would be blamed.
bool LoopGroup::IsHeldUp(Slot& slot, int64_t absence, int64_t now) {
  if (now - absence >= kLongestPatience.count() || !IsRunnable(slot.driver)) return true;
  const std::chrono::nanoseconds used = ProcessorTime(slot.drivers_clock);
  if (std::exchange(slot.overdue_absence, absence) != absence) slot.used_when_overdue = used;
  return used - slot.used_when_overdue >= kFurtherWork;
}

LoopGroup::Slot* LoopGroup::WatchLocked() {
  bool stalls_possible = true;
  while (running_loops_ > 0) {
    // Lowered before looking, so that a driver which leaves unseen finds it low and wakes us.
    vigilance_ = Vigilance::kDozing;
    const int64_t now = RealNanos();
    int64_t next_look = now + kPatience.count();
    bool recently_left = false;
    for (Slot& slot : started()) {
      int64_t absence = slot.absence;
      const int64_t overdue_at = absence + kPatience.count();
      recently_left |= IsAway(absence) || overdue_at > now;
      if (!IsAway(absence)) continue;
      vigilance_ = Vigilance::kAlert;
      if (overdue_at > now) {
        next_look = std::min(next_look, overdue_at);
      } else if (IsHeldUp(slot, absence, now) && slot.absence.compare_exchange_strong(absence, absence + 1)) {
        return &slot;
      }
    }
    if (RealNow() >= next_stall_look_) {
      next_stall_look_ = RealNow() + StallRecord::kLookPeriod;
      stalls_possible = false;
      for (Slot& slot : started()) stalls_possible |= slot.loop->stall_record().Look();
    } else {
      stalls_possible = true;  // It may be why we were woken.
    }
    if (recently_left) {
      vigilance_ = Vigilance::kAlert;
      watchdog_wake_.WaitFor(mutex_, std::chrono::nanoseconds(next_look - now));
    } else if (stalls_possible) {
      watchdog_wake_.WaitFor(mutex_, next_stall_look_ - RealNow());
    } else {
      vigilance_ = Vigilance::kAsleep;
      watchdog_wake_.Wait(mutex_);
    }
  }
  return nullptr;
}

}  // namespace krpc::internal
