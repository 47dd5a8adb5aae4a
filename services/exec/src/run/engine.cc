#include "run/engine.h"

#include <malloc.h>

#include <filesystem>
#include <tuple>
#include <utility>

#include "base/thread.h"
#include "base/user_code.h"
#include "run/query_run.h"
#include "run/scratch_folder.h"

namespace krpc::exec {

Result<std::shared_ptr<Engine>> Engine::Create(exchange::StreamManager& streams, exchange::FilterManager& filters,
                                               EngineOptions options) {
  std::error_code error;
  std::filesystem::path scratch = options.scratch_dir;
  if (scratch.empty()) scratch = std::filesystem::temp_directory_path(error);
  if (!error) std::filesystem::create_directories(scratch, error);
  if (!error) options.scratch_dir = std::filesystem::canonical(scratch, error);
  if (error) return Status::IOError("cannot use the scratch folder \"" + scratch.string() + "\": " + error.message());
  KRPC_RETURN_IF_ERROR(ScratchFolder::Make(options.scratch_dir).status());
  ScratchFolder::RemoveAbandoned(options.scratch_dir);

  std::shared_ptr<Engine> engine(new Engine(streams, filters, std::move(options)));
  KRPC_RETURN_IF_ERROR(engine->resources_.spare.Refill());
  return engine;
}

Engine::Engine(exchange::StreamManager& streams, exchange::FilterManager& filters, EngineOptions options)
    : max_threads_(options.max_threads),
      resources_{.streams = streams,
                 .filters = filters,
                 .scratch_dir = std::move(options.scratch_dir),
                 .secret_files = std::move(options.secret_files),
                 .cores = options.cores} {}

Status Engine::Start(control::Assignment assignment, std::shared_ptr<control::Reporter> reporter) {
  const size_t threads = assignment.instances.size() + 1;
  const std::lock_guard lock(mutex_);
  if (shutdown_.stop_requested()) return Status::ServiceUnavailable("the executor is shutting down");
  if (threads > max_threads_ - threads_taken_) {
    return Status::ServiceUnavailable("the query needs " + std::to_string(threads) + " threads on this executor, and " +
                                      std::to_string(max_threads_ - threads_taken_) + " of its " +
                                      std::to_string(max_threads_) + " are free");
  }
  const auto place = running_.emplace(running_.end());
  Result<std::thread> thread = internal::StartThread(
      "krpc-query", [this, place, threads, assignment = std::make_shared<control::Assignment>(std::move(assignment)),
                     reporter = std::move(reporter)]() mutable {
        Run(std::move(*assignment), *std::exchange(reporter, nullptr), threads);
        Retire(place);
      });
  if (!thread.ok()) {
    running_.erase(place);
    return thread.status();
  }
  *place = *std::move(thread);
  threads_taken_ += threads;
  return Status::OK();
}

void Engine::Run(control::Assignment assignment, control::Reporter& reporter, size_t threads) {
  const size_t instances = assignment.instances.size();
  Status last;
  try {
    const Held held(resources_.stats, &EngineStats::queries);
    last = QueryRun(resources_, reporter, shutdown_.get_token()).Run(std::move(assignment));
  } catch (...) {
    last = internal::HideCurrentException("the executor");
  }
  {
    const std::lock_guard lock(mutex_);
    threads_taken_ -= threads;
  }
  // Batches come from the C library, which keeps what threads free in the middle of their heaps.
  malloc_trim(0);
  // Only now, as admission will give the memory to another query. Instances that have finished ignore this.
  for (size_t instance = 0; instance < instances; ++instance) reporter.Finish(instance, last);

  // A failure will show when a query needs the database.
  if (!shutdown_.stop_requested()) std::ignore = resources_.spare.Refill();
}

void Engine::Retire(Threads::iterator thread) {
  std::thread previous;
  {
    const std::lock_guard lock(mutex_);
    previous = std::exchange(ended_, std::move(*thread));
    running_.erase(thread);
    retired_.notify_all();
  }
  if (previous.joinable()) previous.join();
}

void Engine::Shutdown() {
  shutdown_.request_stop();
  std::unique_lock lock(mutex_);
  retired_.wait(lock, [this] { return running_.empty(); });
  if (ended_.joinable()) ended_.join();
}

}  // namespace krpc::exec
