#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/metadata.h>
#include <krpc/remote_error.h>
#include <krpc/remote_user.h>
#include <krpc/request_id.h>
#include <krpc/result.h>
#include <krpc/sidecar.h>
#include <krpc/task.h>

#include <any>
#include <cstddef>
#include <forward_list>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace krpc {
namespace internal {
class InboundCall;
}

// A call as its handler sees it. Each call is answered once, by one of the Respond methods, from any thread.
// Only one thread at a time may use a context, except where a method says otherwise.
//
// The context, the request and the response live until the handler has returned and the call has been answered,
// even if the connection or the server goes first. So a handler may keep the pointer and respond later, but then it
// must not throw. TakeHandle does the same more safely.
class KRPC_EXPORT RpcContext {
 public:
  RpcContext(const RpcContext&) = delete;
  RpcContext& operator=(const RpcContext&) = delete;

  // Sends the response. One that lacks a required field, or is over the frame limit, is sent as an error instead.
  void RespondSuccess();

  // The same, but `track_rpc_result` does not store the response, so another attempt runs the handler again.
  void RespondNoCache();

  // Sends `status` as an error of the application. The caller finds it in RemoteError::cause(). If it is itself
  // another server's error, that error's cause is sent.
  void RespondFailure(const Status& status);

  // Sends an error with details, which the caller reads with RemoteError::GetDetails or GetExtension.
  // `extension_number` is 100 or more.
  void RespondApplicationError(int extension_number, std::string_view message,
                               const google::protobuf::MessageLite& details);

  // Sends an error with a code of the RPC layer. Most codes, such as kServerTooBusy and kUnauthorized, promise the
  // caller that the call had no effect; see docs/rpc/errors.md.
  void RespondRpcFailure(RpcErrorCode code, const Status& status);
  template <internal::ProtoErrorCode Code>
  void RespondRpcFailure(Code code, const Status& status) {
    RespondRpcFailure(static_cast<RpcErrorCode>(code), status);
  }

  // Sends the caller to `leader`, and promises that the call had no effect. Its proxy goes there if that is one of its
  // addresses. Otherwise, or if no leader is given, it tries its others. If none takes the call, the caller sees
  // kUnavailable.
  void RespondRedirect(const Address& leader = {});

  // Passes the duty to answer to a handle. Only the first call of this gives one; later handles are empty.
  CallHandle TakeHandle();

  // Sends `sidecar` with the answer, and sets `index` to the number by which the caller gets it.
  Status AddOutboundSidecar(Sidecar sidecar, int* index = nullptr);

  int inbound_sidecar_count() const;
  Result<Sidecar> GetInboundSidecar(int index) const;
  Status GetInboundSidecar(int index, Sidecar* sidecar) const;

  // Lets go of the request's sidecars, for a call that is held long after they were used.
  void DiscardTransfer();

  // The bytes of the request and its sidecars as they arrived, without headers. As in Kudu, DiscardTransfer makes it 0,
  // and nothing else changes it. It leaves out the messages of a stream.
  size_t GetTransferSize() const;

  // When the caller stops waiting, counted from the call's arrival, or kNoDeadline.
  TimePoint GetClientDeadline() const;
  TimePoint GetTimeReceived() const;

  // OK while the caller is waiting. Then Aborted if it cancelled, which only KRPC's own clients say, TimedOut once its
  // deadline has passed, or NetworkError if its connection has closed. The call must be answered all the same.
  // Any thread may call this and stop_token().
  Status caller_status() const;

  // Stops when caller_status() stops being OK, and runs its callbacks on an I/O thread. Pass it to the calls that this
  // one makes, and they are cancelled with it.
  const std::stop_token& stop_token() const;

  // Stops when the server begins to drain, or else with stop_token(). So it is the one token for a call that could wait
  // for ever, such as a watch. The drain's callbacks run on the thread that shuts the server down.
  const std::stop_token& drain_token() const;

  // Runs code where this method's handlers run, within ServiceOptions::threads. It may outlive the call and the server.
  std::shared_ptr<Executor> executor() const;

  // Adds a line, with the time, to the trace that is shown while the call is in flight and kept if it proves slow.
  // It does nothing unless ServerOptions::collect_metrics is set. Any thread may call it.
  void Trace(std::string_view line) const;

  const std::vector<MetadataEntry>& metadata() const;

  // Sends an entry with the answer, be that a response or an error, in place of any with the same key.
  // Fails beyond the limits in metadata.h, and once the call has been answered.
  Status SetResponseMetadata(std::string key, std::string value);

  // Keeps `value` for as long as this context, as for an interceptor to hand to the handler. The type is the key.
  template <typename T>
  T& SetState(T value) {
    return *std::any_cast<std::shared_ptr<T>&>(states_.emplace_front(std::make_shared<T>(std::move(value))));
  }

  // The T that was set last, or null.
  template <typename T>
  T* state() const {
    for (const std::any& each : states_) {
      if (const auto* const found = std::any_cast<std::shared_ptr<T>>(&each)) return found->get();
    }
    return nullptr;
  }

  const RemoteUser& remote_user() const;
  // Whether the call was encrypted on its way.
  bool is_confidential() const;
  const Address& remote_address() const;
  const Address& local_address() const;
  // The caller, for a log, in Kudu's form: "{username='ann'} at 10.0.0.7:40312". It is always one line of UTF-8.
  std::string requestor_string() const;

  // As on the wire: the service's name has its package, and the method's is bare.
  const std::string& service_name() const;
  const std::string& method_name() const;

  // Null if the caller sent none.
  const RequestId* request_id() const;

 private:
  friend class internal::InboundCall;

  RpcContext() = default;
  ~RpcContext() = default;

  std::forward_list<std::any> states_;
};

// Owns the duty to answer a call. It keeps the context, the request and the response alive, and answers with an error
// if it is destroyed first. It may move to any thread, and may outlive the server. One thread at a time may use it.
class [[nodiscard]] KRPC_EXPORT CallHandle {
 public:
  CallHandle() = default;
  CallHandle(CallHandle&& other) noexcept : context_(std::exchange(other.context_, nullptr)) {}
  CallHandle& operator=(CallHandle&& other) noexcept;
  ~CallHandle();

  explicit operator bool() const { return context_ != nullptr; }
  RpcContext* get() const { return context_; }
  RpcContext* operator->() const { return context_; }

  // Starts `task` on this thread and returns when it first suspends. Unless it answers the call itself, OK sends the
  // response, and a failure or an exception sends an error. The service stays alive until the task ends.
  // After a co_await it goes on where the method's handlers run, so it may block if they may.
  void Run(Task<Status> task) &&;

  // The same for a lambda that is a coroutine. Its captures stay alive too.
  void Run(std::function<Task<Status>()> coroutine) &&;

 private:
  friend class RpcContext;
  explicit CallHandle(RpcContext* context) : context_(context) {}

  RpcContext* context_ = nullptr;
};

}  // namespace krpc
