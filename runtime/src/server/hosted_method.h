#pragma once

#include <krpc/server.h>

#include <atomic>
#include <memory>
#include <string>

#include "server/handler_cost.h"
#include "server/served_meter.h"

namespace krpc::internal {

class MethodExecutor;
class ServiceHost;

// A method of a service that was added to a server.
struct HostedMethod {
  bool suits_reading_thread() const { return dispatch == Dispatch::kAdaptive && cost.is_quick(); }

  ServiceHost* host = nullptr;
  std::string name;
  MethodSpec spec{};
  MethodOptions options;
  Dispatch dispatch = Dispatch::kAdaptive;
  HandlerCost cost;
  std::shared_ptr<MethodExecutor> executor;  // Where its coroutines go on.

  // How much of its reserved room is in use. The CallQueue's.
  size_t reserved_calls_used = 0;
  size_t reserved_bytes_used = 0;

  std::atomic<size_t> open_calls = 0;  // Counted only if the options limit them.

  // What its abandoned calls hold; see InboundCall::Abandon.
  std::atomic<size_t> abandoned_bytes = 0;
  std::atomic<TimePoint> next_abandonment_logged_at = TimePoint::min();

  ServedMeter meter;
};

}  // namespace krpc::internal
