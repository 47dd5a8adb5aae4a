// Bounded waits. One that runs out throws, which fails the test.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace krpc::test {

// Only a failing test waits this long.
inline constexpr std::chrono::seconds kPatience{20};

// Passes values between threads.
template <typename T>
class Mailbox {
 public:
  void Push(T value) {
    const std::lock_guard lock(mutex_);
    values_.push_back(std::move(value));
    changed_.notify_all();
  }

  T Pop() {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, kPatience, [this] { return !values_.empty(); })) {
      throw std::runtime_error("gave up waiting for a value in a mailbox");
    }
    T value = std::move(values_.front());
    values_.pop_front();
    return value;
  }

  size_t size() const {
    const std::lock_guard lock(mutex_);
    return values_.size();
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<T> values_;
};

// Opens once, and stays open.
class Gate {
 public:
  void Open();
  void Wait();
  bool is_open() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable opened_;
  bool open_ = false;
};

// Tries `condition` until it holds, for a change that nothing announces.
void WaitUntil(const std::string& what, const std::function<bool()>& condition);

}  // namespace krpc::test
