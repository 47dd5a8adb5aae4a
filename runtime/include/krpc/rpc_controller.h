#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/metadata.h>
#include <krpc/remote_error.h>
#include <krpc/request_id.h>
#include <krpc/result.h>
#include <krpc/sidecar.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace krpc {
namespace internal {
class Channel;
class OutboundCall;
}  // namespace internal

// Runs once when a call has ended, on an I/O thread or the controller's executor.
using ResponseCallback = std::function<void()>;

// The settings and outcome of one call at a time, for Kudu's forms of a proxy's methods. Any thread may call Cancel
// and finished. Use the setters before a call, and the other getters after it has finished.
class KRPC_EXPORT RpcController {
 public:
  RpcController();
  RpcController(const RpcController&) = delete;
  RpcController& operator=(const RpcController&) = delete;
  ~RpcController();

  // A call has no time limit unless one is set. Each replaces the other.
  void set_timeout(TimeLimit timeout);
  void set_deadline(TimePoint deadline);

  // Where the callback runs; null means an I/O thread. Must outlast the call.
  void set_executor(Executor* executor) { executor_ = executor; }

  // For methods with `track_rpc_result`; see RequestTracker.
  void set_request_id(RequestId id) { request_id_ = std::move(id); }

  // The call is refused unless Service::SupportsFeature accepts `feature`.
  void RequireServerFeature(uint32_t feature) { required_features_.push_back(feature); }

  // The handler finds it in RpcContext::metadata.
  void AddMetadata(MetadataEntry entry) { metadata_.push_back(std::move(entry)); }

  // Sends `sidecar` with the next call, and sets `index` to the number by which the handler gets it.
  Status AddOutboundSidecar(Sidecar sidecar, int* index = nullptr);

  // Ends the call with Aborted unless it has ended. Before a call, it cancels the call to come.
  void Cancel();

  bool finished() const;

  // OK until the call has finished.
  Status status() const;

  // The error that the server sent, or null. Valid until Reset or the next call.
  const RemoteError* error_response() const;

  // What came with the response or the error.
  std::vector<MetadataEntry> response_metadata() const;

  Result<Sidecar> GetInboundSidecar(int index) const;
  Status GetInboundSidecar(int index, Sidecar* sidecar) const;

  // Readies the controller for another call. The time limit and the executor stay; all else is forgotten.
  void Reset();

 private:
  friend class internal::Channel;

  std::shared_ptr<internal::OutboundCall> FinishedCall() const;

  Duration timeout_ = kNoTimeout;
  TimePoint deadline_ = kNoDeadline;
  Executor* executor_ = nullptr;
  std::optional<RequestId> request_id_;
  std::vector<uint32_t> required_features_;
  std::vector<MetadataEntry> metadata_;
  std::vector<Sidecar> sidecars_;

  mutable std::mutex mutex_;  // Guards what follows.
  std::shared_ptr<internal::OutboundCall> call_;
  bool cancel_next_ = false;
};

}  // namespace krpc
