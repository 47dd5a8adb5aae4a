// Locks that Clang's -Wthread-safety checks. CONTRIBUTING.md gives the order in which they may be taken.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#ifdef __clang__
#define KRPC_THREAD_ANNOTATION(attribute) __attribute__((attribute))
#else
#define KRPC_THREAD_ANNOTATION(attribute)
#endif

#define KRPC_GUARDED_BY(mutex) KRPC_THREAD_ANNOTATION(guarded_by(mutex))
#define KRPC_REQUIRES(...) KRPC_THREAD_ANNOTATION(requires_capability(__VA_ARGS__))
#define KRPC_ACQUIRE(...) KRPC_THREAD_ANNOTATION(acquire_capability(__VA_ARGS__))
#define KRPC_RELEASE(...) KRPC_THREAD_ANNOTATION(release_capability(__VA_ARGS__))

namespace krpc::internal {

class KRPC_THREAD_ANNOTATION(capability("mutex")) Mutex {
 public:
  void Lock() KRPC_ACQUIRE() { mutex_.lock(); }
  void Unlock() KRPC_RELEASE() { mutex_.unlock(); }

  // Tells the analysis, which does not follow a lock into a lambda or a virtual call. It checks nothing.
  void AssumeHeld() const KRPC_THREAD_ANNOTATION(assert_capability()) {}

 private:
  friend class CondVar;

  std::mutex mutex_;
};

class KRPC_THREAD_ANNOTATION(scoped_lockable) MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) KRPC_ACQUIRE(mutex) : mutex_(mutex) { mutex_.Lock(); }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() KRPC_RELEASE() {
    if (held_) mutex_.Unlock();
  }

  void Unlock() KRPC_RELEASE() {
    held_ = false;
    mutex_.Unlock();
  }
  void Lock() KRPC_ACQUIRE() {
    mutex_.Lock();
    held_ = true;
  }

 private:
  Mutex& mutex_;
  bool held_ = true;
};

// Lets go of a mutex that is held, until the end of its scope.
class KRPC_THREAD_ANNOTATION(scoped_lockable) MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) KRPC_RELEASE(mutex) : mutex_(mutex) { mutex_.Unlock(); }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() KRPC_RELEASE() { mutex_.Lock(); }

 private:
  Mutex& mutex_;
};

// A wait may end for no reason, so check its condition in a loop.
class CondVar {
 public:
  void Wait(Mutex& mutex) KRPC_REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    waiters_.wait(lock);
    lock.release();
  }

  // In real time. False if that ran out.
  bool WaitFor(Mutex& mutex, std::chrono::nanoseconds longest) KRPC_REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    const std::cv_status status = waiters_.wait_for(lock, longest);
    lock.release();
    return status == std::cv_status::no_timeout;
  }

  void NotifyOne() { waiters_.notify_one(); }
  void NotifyAll() { waiters_.notify_all(); }

 private:
  std::condition_variable waiters_;
};

}  // namespace krpc::internal
