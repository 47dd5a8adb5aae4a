#pragma once

#include <functional>
#include <utility>
#include <vector>

namespace krpc::common {

// Work that waits until a lock has been released, as it may run the application's code. Declare it before the lock.
class Afterwards {
 public:
  Afterwards() = default;
  Afterwards(const Afterwards&) = delete;
  Afterwards& operator=(const Afterwards&) = delete;
  ~Afterwards() {
    for (const std::function<void()>& task : tasks_) task();
  }

  void Run(std::function<void()> task) { tasks_.push_back(std::move(task)); }

  template <typename T>
  void Drop(T garbage) {
    Run([garbage = std::move(garbage)] {});
  }

 private:
  std::vector<std::function<void()>> tasks_;
};

}  // namespace krpc::common
