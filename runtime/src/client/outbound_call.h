#pragma once

#include <krpc/call_options.h>
#include <krpc/executor.h>
#include <krpc/interceptor.h>
#include <krpc/status.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "base/flags.h"
#include "base/request_history.h"
#include "client/call_meters.h"
#include "framing/payload.h"
#include "loop/event_loop.h"

namespace krpc::internal {

class ClientConnection;
class Connection;
class Peer;

// One call, shared by its caller and its connection. It is finished exactly once, by whoever takes it from the
// connection's table, or by its starter if it never gets there.
class OutboundCall : public std::enable_shared_from_this<OutboundCall> {
 public:
  // `blocking` means that the starter will call Wait at once, and may be asked to read the socket meanwhile.
  static std::shared_ptr<OutboundCall> Create(const std::shared_ptr<Peer>& peer, std::string_view method,
                                              const CallOptions& options, bool blocking);
  OutboundCall(std::shared_ptr<Peer> peer, std::string_view method, const CallOptions& options, bool blocking);

  Peer& peer() const { return *peer_; }
  const std::string& method() const { return method_; }
  bool blocking() const { return blocking_; }

  // For the caller.

  void SetObservers(std::vector<CallObserver> observers) { observers_ = std::move(observers); }
  void MeasureIn(CallMeters::Row& meter) { meter_ = &meter; }
  // Before any other thread has the call. One that fails sooner counts as taking no time.
  void NoteStart(TimePoint now, size_t request_bytes) {
    started_ = now;
    request_bytes_ = request_bytes;
  }
  void SetHistory(std::shared_ptr<RequestHistory> history) { history_ = std::move(history); }
  void CancelOn(const std::stop_token& token);
  void Cancel();

  void Wait();

  // Runs `callback` after the call has finished, on its loop or executor, and never within this function.
  // Gives it back if the call has finished and the loop has stopped.
  std::function<void()> OnCompletion(std::function<void()> callback);

  // Once the call has finished: parses the response, and settles status().
  Status ReadResponse(google::protobuf::MessageLite* response);
  bool response_read() const { return (flags_.Get() & kResponseRead) != 0; }
  const Status& status() const { return status_; }
  const Payload& payload() const { return payload_; }

  // For the connection.

  // False if the call was cancelled first.
  bool Attach(ClientConnection& connection, int32_t call_id);

  bool has_history() const { return history_ != nullptr; }
  // For a call that has one, once its server is known. False if it must fail, as it may have run on another.
  bool NoteSending(const RequestHistory::Place& place);

  // On the caller's own thread, before Wait.
  void PollBeforeSleeping() { polls_ = true; }
  bool polls() const { return polls_; }
  // Makes Wait read the socket.
  void GrantReading(Dormitory::Alarm& alarm) { flags_.Set(kMayRead, alarm); }
  // Makes Wait tell the connection when it has returned. Call it before Answer.
  void ReportWaking() { flags_.Set(kReportsWaking); }

  // May run the callback within it, if this is the call's loop.
  void Answer(bool is_error, Payload&& payload, Dormitory::Alarm& alarm);
  // Never does.
  void Fail(const Status& cause, Execution execution);

  // For a RetryingCall or a DivertedCall, which stands in for the connection.

  // Gives a token that Cancel stops.
  std::stop_token DelegateCancellation();
  void FinishAs(Status status, OutboundCall& last_attempt);
  // Never runs the callback within it.
  void FinishWith(Status status, Payload payload);

 private:
  enum : uint32_t { kFinished = 1, kHasCallback = 2, kMayRead = 4, kReportsWaking = 8, kResponseRead = 16 };

  struct Canceller {
    void operator()() const;
    std::weak_ptr<OutboundCall> call;
  };

  void Finish(bool may_run_callback_here, Dormitory::Alarm& alarm);
  void Measure() const;
  bool PostCallback();
  void RunCallback();
  Status Describe(const Status& cause, Execution execution) const;

  const std::shared_ptr<Peer> peer_;
  const std::string method_;
  const bool blocking_;
  bool polls_ = false;
  Executor* const executor_;
  std::vector<Sidecar>* const response_sidecars_;
  CallMeters::Row* meter_ = nullptr;
  TimePoint started_ = kNoDeadline;
  size_t request_bytes_ = 0;
  std::shared_ptr<RequestHistory> history_;
  enum class Sending { kNotYet, kNoted, kForbidden } sending_ = Sending::kNotYet;

  // Each of these is written before the flag that announces it.
  Flags flags_;
  Status status_;
  Payload payload_;
  std::function<void()> callback_;
  std::vector<CallObserver> observers_;

  std::mutex mutex_;                      // Guards these four against Cancel.
  std::weak_ptr<Connection> connection_;  // A ClientConnection.
  int32_t call_id_ = 0;
  std::stop_source delegate_{std::nostopstate};
  bool cancelled_ = false;

  std::optional<std::stop_callback<Canceller>> stop_callback_;
};

}  // namespace krpc::internal
