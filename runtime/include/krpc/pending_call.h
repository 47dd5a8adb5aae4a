#pragma once

#include <krpc/export.h>
#include <krpc/result.h>

#include <coroutine>
#include <functional>
#include <memory>
#include <utility>

namespace google::protobuf {
class MessageLite;
}

namespace krpc {
namespace internal {

class OutboundCall;

// The part of PendingCall that does not depend on the response's type.
class KRPC_EXPORT UntypedCall {
 public:
  explicit UntypedCall(std::shared_ptr<OutboundCall> call) : call_(std::move(call)) {}

  void Cancel() const;
  // Gives `callback` back, not run, if the call has ended and its I/O thread has too.
  [[nodiscard]] std::function<void()> OnCompletion(std::function<void()> callback) const;
  Status Wait() const;
  Status ReadResponse(google::protobuf::MessageLite* response) const;

  template <typename Response>
  Result<Response> ReadResult() const {
    Result<Response> result = Response();
    KRPC_RETURN_IF_ERROR(ReadResponse(&*result));
    return result;
  }

 private:
  std::shared_ptr<OutboundCall> call_;
};

}  // namespace internal

// A call that is already on its way. Take its result once: with co_await, Then or Get. Starting several and then
// awaiting each runs them in parallel. Dropping it leaves the call to finish unobserved.
template <typename Response>
class [[nodiscard]] PendingCall {
 public:
  explicit PendingCall(internal::UntypedCall call) : call_(std::move(call)) {}
  PendingCall(PendingCall&&) noexcept = default;
  PendingCall& operator=(PendingCall&&) noexcept = default;

  // Ends the call with Aborted unless it has ended. Any thread may call this at any time.
  void Cancel() const { call_.Cancel(); }

  // Blocks until the call has ended. On an I/O thread it fails with IllegalState instead.
  Result<Response> Get() {
    KRPC_RETURN_IF_ERROR(call_.Wait());
    return call_.ReadResult<Response>();
  }

  // Runs `callback` once, on an I/O thread or the call's executor.
  void Then(std::function<void(Result<Response>)> callback) {
    auto deliver = [call = call_, callback = std::move(callback)] { callback(call.template ReadResult<Response>()); };
    if (const std::function<void()> returned = call_.OnCompletion(std::move(deliver))) returned();
  }

  bool await_ready() const { return false; }
  bool await_suspend(std::coroutine_handle<> coroutine) { return !call_.OnCompletion(coroutine); }
  Result<Response> await_resume() { return call_.ReadResult<Response>(); }

 private:
  internal::UntypedCall call_;
};

}  // namespace krpc
