#pragma once

#include <krpc/proxy.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "client/outbound_call.h"

namespace krpc::internal {

// Gives one call to a client's Diversion, and ends it with the first of its outcome, its deadline, its cancellation and
// the client's shutdown. It owns itself until then.
class DivertedCall {
 public:
  // After a failure, `call` is still the starter's to finish.
  static Status Start(const std::shared_ptr<OutboundCall>& call, const google::protobuf::MessageLite& request,
                      const CallOptions& options);

  explicit DivertedCall(std::shared_ptr<OutboundCall> call) : call_(std::move(call)) {}

 private:
  using Interruption = std::optional<std::stop_callback<std::function<void()>>>;

  void End(const DivertedOutcome& outcome);

  const std::shared_ptr<OutboundCall> call_;
  std::mutex mutex_;  // Guards these two.
  std::shared_ptr<DivertedCall> self_;
  Timer deadline_timer_;
  Interruption on_cancel_;
  Interruption on_shutdown_;
};

}  // namespace krpc::internal
