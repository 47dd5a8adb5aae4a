#pragma once

#include <krpc/proxy.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "client/outbound_call.h"

namespace krpc::internal {

// Finishes one call by making attempts at it, each a call of its own. It is kept alive by the attempt or the timer that
// it waits for, and only one of those is under way at a time.
class RetryingCall : public std::enable_shared_from_this<RetryingCall> {
 public:
  // After a failure, `call` is still the starter's to finish.
  static Status Start(const std::shared_ptr<OutboundCall>& call, const RetryPolicy& policy, std::string_view service,
                      Repeatable repeatable, const google::protobuf::MessageLite& request, const CallOptions& options);

  RetryingCall(std::shared_ptr<OutboundCall> call, const RetryPolicy& policy, std::string_view service,
               Repeatable repeatable, std::string request, const CallOptions& options, TimePoint now);

 private:
  using Interruption = std::optional<std::stop_callback<std::function<void()>>>;

  void Attempt();
  void OnAttemptFinished(OutboundCall& attempt);
  // When to try again, unless this failure is to be the last.
  std::optional<TimePoint> PlanRetry(const Status& failure);
  void EndBackoff();

  const std::shared_ptr<OutboundCall> call_;
  Peer& peer_;
  const RetryPolicy policy_;
  const std::string_view service_;
  const Repeatable repeatable_;

  // Copies of what the caller's options pointed to.
  const std::string request_;
  const TimePoint deadline_;
  const std::vector<Sidecar> sidecars_;
  const std::vector<uint32_t> required_features_;
  const std::vector<MetadataEntry> metadata_;
  std::optional<RequestId> request_id_;
  const bool owns_request_id_;

  int attempts_ = 0;
  Duration backoff_;
  bool may_have_run_ = false;

  const std::stop_token cancelled_;
  Interruption on_cancel_;
  Interruption on_shutdown_;
  std::mutex mutex_;  // Guards the timer.
  Timer backoff_timer_;
};

}  // namespace krpc::internal
