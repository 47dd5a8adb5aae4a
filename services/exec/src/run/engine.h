// Runs fragments on DuckDB. See docs/cluster/execution.md.
#pragma once

#include <krpc/control/fragment_runner.h>
#include <krpc/exchange/filter_manager.h>
#include <krpc/exchange/stream_manager.h>
#include <krpc/result.h>

#include <condition_variable>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "run/engine_stats.h"
#include "run/resources.h"

namespace krpc::exec {

struct EngineOptions {
  // Each query has a folder of its own here, for what it spills. Empty means the system's temporary folder.
  std::string scratch_dir{};

  // No table may read these.
  std::vector<std::string> secret_files{};

  // The most that share one CSV file.
  int cores = 1;

  // A query takes one for each of its instances, and one more. One that does not fit is refused.
  size_t max_threads = 4096;
};

// Any thread may call any method.
class Engine final : public control::FragmentRunner {
 public:
  // Opens DuckDB, and removes what dead processes left in the scratch folder. The managers must last until Shutdown.
  static Result<std::shared_ptr<Engine>> Create(exchange::StreamManager& streams, exchange::FilterManager& filters,
                                                EngineOptions options = {});

  ~Engine() override { Shutdown(); }

  Status Start(control::Assignment assignment, std::shared_ptr<control::Reporter> reporter) override;

  // Stops the queries, waits for their threads, and refuses more. Not for an I/O thread, unless it has been done.
  void Shutdown();

  EngineStats stats() const { return resources_.stats.Get(); }

 private:
  using Threads = std::list<std::thread>;

  Engine(exchange::StreamManager& streams, exchange::FilterManager& filters, EngineOptions options);
  void Run(control::Assignment assignment, control::Reporter& reporter, size_t threads);
  void Retire(Threads::iterator thread);

  const size_t max_threads_;
  Resources resources_;
  std::stop_source shutdown_;

  std::mutex mutex_;
  std::condition_variable retired_;
  size_t threads_taken_ = 0;
  Threads running_;
  // The last to end. Each joins the one before it.
  std::thread ended_;
};

}  // namespace krpc::exec
