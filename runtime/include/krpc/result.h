#pragma once

#include <krpc/export.h>
#include <krpc/status.h>

#include <optional>
#include <utility>

namespace krpc {
namespace internal {
[[noreturn]] KRPC_EXPORT void AbortOnMissingValue(const Status& status);
struct ResultReader;
}  // namespace internal

// A value, or the failure that explains its absence. Reading the value of a failure aborts with the status's text.
// Many threads may read one at once, if they may read a T.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(const T& value) : value_(value) {}
  Result(T&& value) : value_(std::move(value)) {}
  Result(Status failure)
      : status_(failure.ok() ? Status::IllegalState("a Result was made from an OK status") : std::move(failure)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& value() & { return Checked(*this); }
  const T& value() const& { return Checked(*this); }
  T&& value() && { return std::move(Checked(*this)); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T&& operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  friend struct internal::ResultReader;

  explicit Result(std::in_place_t) : value_(std::in_place) {}

  template <typename Self>
  static auto& Checked(Self& self) {
    if (!self.value_.has_value()) internal::AbortOnMissingValue(self.status_);
    return *self.value_;
  }

  Status status_;
  std::optional<T> value_;
};

}  // namespace krpc
