#pragma once

#include <krpc/control/plan.h>
#include <krpc/result.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <thread>

#include "run/inputs.h"
#include "run/query_context.h"
#include "run/sink.h"

namespace krpc::exec {

// One run of a fragment, on a thread and a connection of its own. Only the query's thread calls this.
class Instance {
 public:
  // `plan` has been checked against the layout.
  Instance(const QueryContext& query, InstancePB plan);

  // Stops it, and waits.
  ~Instance();

  // Makes its inputs and its sink.
  Status Open(const BuildFinder& find_build);

  // Its thread calls `on_end` last.
  Status Start(std::function<void()> on_end);

  void StopIfUnwanted();

  // After `on_end`.
  Status Join();

  const catalog::FragmentPB& fragment() const { return fragment_; }
  control::Counters counters();

 private:
  Result<std::unique_ptr<Sink>> MakeSink(const BuildFinder& find_build) const;
  Status Run();
  Status Explain(const Status& failure) const;

  const QueryContext& query_;
  const InstancePB plan_;
  const catalog::FragmentPB& fragment_;
  const Held held_;

  std::stop_source stop_;
  const std::stop_callback<std::function<void()>> on_query_stop_;
  bool is_unwanted_ = false;

  Inputs inputs_;
  std::unique_ptr<Sink> sink_;

  std::thread thread_;
  Status outcome_;
  std::atomic<int64_t> final_cpu_time_ = 0;
};

}  // namespace krpc::exec
