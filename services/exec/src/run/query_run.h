#pragma once

#include <krpc/control/fragment_runner.h>
#include <krpc/status.h>

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "run/instance.h"
#include "run/query_context.h"
#include "run/resources.h"

namespace krpc::exec {

// A query's life on one host. One thread prepares it, watches its instances, reports on them and clears up.
class QueryRun {
 public:
  QueryRun(Resources& resources, control::Reporter& reporter, const std::stop_token& shutdown);

  // Returns when all is let go, with the status of the instances that it has not finished: the last, or all of them
  // if the query could not start.
  Status Run(control::Assignment assignment);

 private:
  using Instances = std::vector<std::unique_ptr<Instance>>;

  Status Start(const QueryContext& query, std::vector<InstancePB> plans, Instances& instances);
  Status Watch(Instances& instances);
  std::vector<size_t> WaitForEnds();
  Status Retire(size_t index, std::unique_ptr<Instance> instance);

  Resources& resources_;
  control::Reporter& reporter_;

  std::stop_source stop_;
  const std::stop_callback<std::function<void()>> on_cancel_;
  const std::stop_callback<std::function<void()>> on_shutdown_;

  std::mutex mutex_;
  std::condition_variable instance_ended_;
  std::vector<size_t> ended_;
};

}  // namespace krpc::exec
