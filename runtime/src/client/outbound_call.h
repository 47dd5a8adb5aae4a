#pragma once

#include <krpc/address.h>
#include <krpc/call_options.h>
#include <krpc/continuation.h>
#include <krpc/executor.h>
#include <krpc/interceptor.h>
#include <krpc/status.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "call/sink.h"
#include "client/call_meters.h"
#include "client/client_core.h"
#include "client/transport.h"

namespace krpc::internal {

class ClientStream;

// Where one proxy's calls go. Its copies and their calls share it.
struct Target {
  std::shared_ptr<ClientCore> client;
  Address address;
  std::string_view service;
  std::shared_ptr<Transport> transport;
  // For the callbacks of calls that end elsewhere than on a loop. Null if the I/O threads failed to start.
  std::shared_ptr<EventLoop> loop;
};

// One call as its caller sees it, whatever carries it and however often.
class OutboundCall final : public CallSink, public std::enable_shared_from_this<OutboundCall> {
 public:
  // See CallControl for `blocking`.
  static std::shared_ptr<OutboundCall> Create(const std::shared_ptr<const Target>& target, std::string_view method,
                                              const CallOptions& options, bool blocking);
  OutboundCall(std::shared_ptr<const Target> target, std::string_view method, const CallOptions& options,
               bool blocking);

  const std::string& method() const { return method_; }
  CallMeters::Row* meter() const { return meter_; }

  // Before any other thread has the call. One that fails before NoteStart counts as taking no time.
  void TakeObservers(OutgoingCall& intercepted);
  void MeasureIn(CallMeters::Row& meter) { meter_ = &meter; }
  void SetStream(std::shared_ptr<ClientStream> stream);
  void NoteStart(const OutboundRequest& request);
  void CancelOn(const std::stop_token& token);

  void Cancel() { control_.Interrupt(Interruption::kCancelled); }
  void Wait() { control_.Wait(); }

  // Runs `callback` after the call has finished, on a loop or its executor, and never within this function.
  // Gives it back if the call has finished and the loops have stopped.
  std::function<void()> OnCompletion(std::function<void()> callback);
  // The same for a coroutine. False if it should go on at once.
  bool Suspend(Continuation coroutine);

  // Once the call has finished: parses the response, and settles status().
  Status ReadResponse(google::protobuf::MessageLite* response);
  // The part of that which gives the caller the sidecars and metadata that it asked for.
  void DeliverAttachments() const;
  bool response_read() const { return response_read_.load(std::memory_order_acquire); }
  const Status& status() const { return status_; }
  const Payload& payload() const { return payload_; }
  const std::vector<MetadataEntry>& metadata() const { return metadata_; }

  void Complete(Outcome&& outcome, WakeBatch& wake) override;

 private:
  struct Canceller {
    void operator()() const;
    std::weak_ptr<OutboundCall> call;
  };

  void Measure() const;
  bool PostCallback();
  void RunCallback();
  Status Describe(const Status& cause) const;

  const std::shared_ptr<const Target> target_;
  const std::string method_;
  Executor* const executor_;
  std::vector<Sidecar>* const response_sidecars_;
  std::vector<MetadataEntry>* const response_metadata_;
  CallMeters::Row* meter_ = nullptr;
  TimePoint started_ = kNoDeadline;
  size_t request_bytes_ = 0;
  std::shared_ptr<ClientStream> stream_;  // Until the call is completed.
  CallControl control_;

  // Each of these is written before `control_` announces it.
  Status status_;
  Payload payload_;
  std::vector<MetadataEntry> metadata_;
  std::function<void()> callback_;
  Continuation waiter_;  // In place of the callback, for a task that has an executor.
  std::vector<CallObserver> observers_;

  std::atomic<bool> response_read_ = false;
  std::optional<std::stop_callback<Canceller>> stop_callback_;
};

}  // namespace krpc::internal
