#include "run/query_run.h"

#include <chrono>
#include <map>
#include <thread>
#include <tuple>
#include <utility>

#include "run/host_work.h"
#include "run/scratch_folder.h"
#include "schedule/counters.h"

namespace krpc::exec {
namespace {

// How often counters are renewed, and instances that nobody reads any more are stopped.
constexpr std::chrono::milliseconds kWatchInterval{100};

// For an assignment that names none.
constexpr uint64_t kDefaultMemoryLimit = uint64_t{1} << 30;

// A join with no rows can end before its host's part of a filter has gone, and scans elsewhere wait for that part.
void LetPartsLeave(const exchange::QueryFilters& filters, const std::stop_token& stop) {
  constexpr int kMostMilliseconds = 1000;
  for (int i = 0; i < kMostMilliseconds && filters.IsSending() && !stop.stop_requested(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

QueryRun::QueryRun(Resources& resources, control::Reporter& reporter, const std::stop_token& shutdown)
    : resources_(resources),
      reporter_(reporter),
      on_cancel_(reporter.stop_token(), [this] { stop_.request_stop(); }),
      on_shutdown_(shutdown, [this] { stop_.request_stop(); }) {}

Status QueryRun::Run(control::Assignment assignment) {
  Result<HostWork> work = HostWork::Parse(assignment);
  KRPC_RETURN_IF_ERROR(work.status());
  for (const std::string& location : work->locations) {
    KRPC_RETURN_IF_ERROR(CheckNoSecrets(location, resources_.secret_files));
  }
  const uint64_t limit = assignment.memory_limit_bytes > 0 ? assignment.memory_limit_bytes : kDefaultMemoryLimit;
  assignment = {};
  const Result<MemoryShares> memory = MemoryShares::Divide(limit, work->layout, work->host);
  KRPC_RETURN_IF_ERROR(memory.status());
  const exchange::FilterPlan filter_plan = work->layout.Filters();
  const Result<exchange::QueryFilters> filters = resources_.filters.Register(filter_plan, work->host);
  KRPC_RETURN_IF_ERROR(filters.status());

  const Result<ScratchFolder> scratch = ScratchFolder::Make(resources_.scratch_dir);
  KRPC_RETURN_IF_ERROR(scratch.status());
  const Held held(resources_.stats, &EngineStats::databases);
  const Result<std::unique_ptr<Database>> database = resources_.spare.Take();
  KRPC_RETURN_IF_ERROR(database.status());
  work->locations.push_back(scratch->path());
  KRPC_RETURN_IF_ERROR((*database)->Confine({.memory_bytes = memory->database,
                                             .most_memory_bytes = limit,
                                             .temp_folder = scratch->path() + "/spill",
                                             .locations = work->locations}));

  const QueryContext query = {.resources = resources_,
                              .layout = work->layout,
                              .filters = *filters,
                              .filter_routes = filter_plan.filters,
                              .database = **database,
                              .scratch_folder = scratch->path(),
                              .memory = *memory,
                              .stop = stop_.get_token()};
  Instances instances;
  // However this returns, no instance is waited for until all have been told to stop.
  const std::unique_ptr<std::stop_source, void (*)(std::stop_source*)> stopper(
      &stop_, [](std::stop_source* source) { source->request_stop(); });
  KRPC_RETURN_IF_ERROR(Start(query, std::move(work->instances), instances));
  Status last = Watch(instances);
  LetPartsLeave(*filters, query.stop);
  return last;
}

Status QueryRun::Start(const QueryContext& query, std::vector<InstancePB> plans, Instances& instances) {
  std::map<std::pair<size_t, size_t>, std::shared_ptr<Build>> builds;
  const BuildFinder find_build = [&](size_t fragment, size_t position) {
    std::shared_ptr<Build>& build = builds[{fragment, position}];
    if (build == nullptr) build = std::make_shared<Build>(query, fragment, position);
    return build;
  };
  for (InstancePB& plan : plans) {
    instances.push_back(std::make_unique<Instance>(query, std::move(plan)));
    KRPC_RETURN_IF_ERROR(instances.back()->Open(find_build));
  }
  for (size_t index = 0; index < instances.size(); ++index) {
    KRPC_RETURN_IF_ERROR(instances[index]->Start([this, index] {
      const std::lock_guard lock(mutex_);
      ended_.push_back(index);
      instance_ended_.notify_one();
    }));
  }
  return Status::OK();
}

Status QueryRun::Watch(Instances& instances) {
  auto next_report = std::chrono::steady_clock::now() + kWatchInterval;
  for (size_t running = instances.size();;) {
    for (const size_t index : WaitForEnds()) {
      Status status = Retire(index, std::move(instances[index]));
      if (--running == 0) return status;
      reporter_.Finish(index, status);
      if (!status.ok()) stop_.request_stop();
    }
    const bool is_report_due = std::chrono::steady_clock::now() >= next_report;
    if (is_report_due) next_report = std::chrono::steady_clock::now() + kWatchInterval;
    for (size_t index = 0; index < instances.size(); ++index) {
      if (instances[index] == nullptr) continue;
      instances[index]->StopIfUnwanted();
      if (is_report_due) std::ignore = reporter_.SetCounters(index, instances[index]->counters());
    }
  }
}

std::vector<size_t> QueryRun::WaitForEnds() {
  std::unique_lock lock(mutex_);
  instance_ended_.wait_for(lock, kWatchInterval, [this] { return !ended_.empty(); });
  return std::exchange(ended_, {});
}

Status QueryRun::Retire(size_t index, std::unique_ptr<Instance> instance) {
  Status status = instance->Join();
  control::Counters counters = instance->counters();
  resources_.stats.Update([&](EngineStats& stats) {
    if (status.ok()) {
      ++stats.finished[instance->fragment().sink_case()];
    } else {
      ++(status.IsAborted() ? stats.instances_stopped : stats.instances_failed);
    }
    if (counters.contains(counter::kRowsFiltered)) stats.rows_filtered += counters[counter::kRowsFiltered];
  });
  // The coordinator takes the number of rows written from these.
  const Status reported = reporter_.SetCounters(index, std::move(counters));
  return status.ok() && instance->fragment().has_table() ? reported : status;
}

}  // namespace krpc::exec
