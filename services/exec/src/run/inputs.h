#pragma once

#include <krpc/control/plan.h>
#include <krpc/exchange/filter_manager.h>
#include <krpc/exchange/receiver.h>
#include <krpc/result.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "duck/connection.h"
#include "run/build.h"
#include "run/query_context.h"

namespace krpc::exec {

// Gives the build of the instance at `position` of the join builder `fragment`.
using BuildFinder = std::function<std::shared_ptr<Build>(size_t fragment, size_t position)>;

// What one instance reads: files, the exchange and builds.
class Inputs {
 public:
  // A stop request ends every wait. The first two arguments must outlive this.
  Inputs(const QueryContext& query, const InstancePB& instance, std::stop_token stop);

  // Does not wait.
  Status Open(const BuildFinder& find_build);

  // Waits for the builds and the runtime filters, and gives a WITH clause that defines `input_N`, or nothing if there
  // are no inputs.
  Result<std::string> Bind(Connection& connection);

  // Tells the exchange's senders that no more rows are wanted.
  void Close();

  // Another thread may call it.
  void AddCounters(control::Counters& counters) const;

 private:
  Result<std::string> BindOne(Connection& connection, int input);
  Result<std::string> BindScan(Connection& connection, int input);

  const QueryContext& query_;
  const InstancePB& instance_;
  const catalog::FragmentPB& fragment_;
  const std::stop_token stop_;

  std::optional<exchange::Receiver> receiver_;
  std::optional<std::stop_callback<std::function<void()>>> close_on_stop_;
  bool closed_ = false;
  // By input.
  std::map<int, std::shared_ptr<Build>> builds_;
  std::map<int, std::vector<exchange::FilterTarget>> targets_;

  std::atomic<int64_t> build_wait_ = 0;
  std::atomic<int64_t> filter_wait_ = 0;
};

}  // namespace krpc::exec
