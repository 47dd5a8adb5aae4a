#pragma once

#include <exception>
#include <utility>

namespace krpc::internal {

// Runs `action`, which must not throw, if an exception ends its scope.
template <typename Action>
class OnException {
 public:
  explicit OnException(Action action) : action_(std::move(action)) {}
  OnException(const OnException&) = delete;
  OnException& operator=(const OnException&) = delete;
  ~OnException() {
    if (std::uncaught_exceptions() > exceptions_) action_();
  }

 private:
  Action action_;
  const int exceptions_ = std::uncaught_exceptions();
};

}  // namespace krpc::internal
