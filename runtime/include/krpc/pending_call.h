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

struct ResultReader {
  // `read` parses into a response and sets a status. Both lie in the result already, because the code to move them
  // there would be compiled for every method of a proxy, and would take most of its time.
  template <typename Response>
  static Result<Response> Read(const auto& read) {
    Result<Response> result(std::in_place);
    read(&*result.value_, &result.status_);  // NOLINT(bugprone-unchecked-optional-access)
    if (!result.status_.ok()) result.value_.reset();
    return result;
  }
};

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
    return ResultReader::Read<Response>([this](auto* response, Status* status) { *status = ReadResponse(response); });
  }

  // A response that the callback only looks at is parsed into again, which saves allocating each of its fields.
  template <typename Response>
  void Deliver(auto& callback) const {
    Result<Response> result = Response();
    auto spare = TakeSpare(*result);
    if (spare != nullptr) *result = std::move(static_cast<Response&>(*spare));
    if (Status read = ReadResponse(&*result); !read.ok()) result = std::move(read);
    std::invoke(std::move(callback), std::move(result));
    if (spare == nullptr || !result.ok()) return;                // NOLINT(bugprone-use-after-move)
    static_cast<Response&>(*spare) = std::move(result).value();  // NOLINT(bugprone-use-after-move)
    KeepSpare(std::move(spare));
  }

 private:
  // A message of the same type, or null if this response is not worth one.
  std::unique_ptr<google::protobuf::MessageLite> TakeSpare(const google::protobuf::MessageLite& like) const;
  static void KeepSpare(std::unique_ptr<google::protobuf::MessageLite> spare);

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
// One thread at a time may use it, but any may call Cancel.
template <typename Response>
class [[nodiscard]] PendingCall {
 public:
  explicit PendingCall(internal::UntypedCall call) : call_(std::move(call)) {}
  PendingCall(PendingCall&&) noexcept = default;
  PendingCall& operator=(PendingCall&&) noexcept = default;

  // Ends the call with Aborted unless it has ended.
  void Cancel() const { call_.Cancel(); }

  // Blocks until the call has ended. On an I/O thread it fails with IllegalState instead.
  Result<Response> Get() {
    KRPC_RETURN_IF_ERROR(call_.Wait());
    return call_.ReadResult<Response>();
  }

  // Runs `callback` once, on an I/O thread or the call's executor. It takes a Result<Response>, and is quicker for
  // large ones if it takes a const reference.
  template <std::invocable<Result<Response>> Callback>
  void Then(Callback callback) {
    if constexpr (std::copy_constructible<Callback>) {
      auto deliver = [call = call_, callback = std::move(callback)]() mutable {
        call.template Deliver<Response>(callback);
      };
      if (const std::function<void()> returned = call_.OnCompletion(std::move(deliver))) returned();
    } else {  // std::function cannot hold it.
      Then([shared = std::make_shared<Callback>(std::move(callback))](Result<Response>&& result) {
        std::invoke(std::move(*shared), std::move(result));
      });
    }
  }

  // The call is cancelled if the task that awaits it is stopped.
  internal::CallAwaiter<Response> operator co_await() { return internal::CallAwaiter<Response>(call_); }

 private:
  internal::UntypedCall call_;
};

}  // namespace krpc
