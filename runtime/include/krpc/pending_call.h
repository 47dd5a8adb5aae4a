#pragma once

#include <krpc/continuation.h>
#include <krpc/export.h>
#include <krpc/result.h>

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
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
  // False if the coroutine should go on at once.
  bool Suspend(Continuation coroutine) const;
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

template <typename Response>
class CallAwaiter {
 public:
  explicit CallAwaiter(const UntypedCall& call) : call_(&call) {}

  bool await_ready() const { return false; }
  bool await_suspend(Continuation coroutine) {
    if (coroutine.stop_token().stop_possible()) on_stop_.emplace(coroutine.stop_token(), Canceller{*call_});
    return call_->Suspend(coroutine);
  }
  Result<Response> await_resume() const { return call_->ReadResult<Response>(); }

 private:
  struct Canceller {
    void operator()() const { UntypedCall(call).Cancel(); }  // A copy, as the coroutine may end meanwhile.
    UntypedCall call;
  };

  const UntypedCall* call_;
  std::optional<std::stop_callback<Canceller>> on_stop_;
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
  // The same for one that can only be moved, which std::function cannot hold.
  template <std::invocable<Result<Response>> Callback>
    requires(!std::copy_constructible<Callback>)
  void Then(Callback callback) {
    Then([shared = std::make_shared<Callback>(std::move(callback))](Result<Response> result) {
      std::move (*shared)(std::move(result));
    });
  }

  // The call is cancelled if the task that awaits it is stopped.
  internal::CallAwaiter<Response> operator co_await() { return internal::CallAwaiter<Response>(call_); }

 private:
  internal::UntypedCall call_;
};

}  // namespace krpc
