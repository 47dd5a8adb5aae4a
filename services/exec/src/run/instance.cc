#include "run/instance.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "base/thread.h"
#include "base/user_code.h"
#include "files/scan.h"
#include "schedule/counters.h"

namespace krpc::exec {
namespace {

// 0 if the clock's thread has ended.
int64_t CpuTime(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// The names in a fragment's SQL mean nothing to whoever wrote the query.
Status WithoutColumnName(const Status& failure) {
  const size_t place = failure.message().rfind(" when casting from source column ");
  if (place == std::string::npos || failure.message().find('\n', place) != std::string::npos) return failure;
  return {failure.code(), failure.message().substr(0, place)};
}

}  // namespace

Instance::Instance(const QueryContext& query, InstancePB plan)
    : query_(query),
      plan_(std::move(plan)),
      fragment_(query.layout.fragment(plan_.fragment())),
      held_(query.resources.stats, &EngineStats::instances),
      on_query_stop_(query.stop, [this] { stop_.request_stop(); }),
      inputs_(query, plan_, stop_.get_token()) {}

Instance::~Instance() {
  stop_.request_stop();
  if (thread_.joinable()) thread_.join();
}

Status Instance::Open(const BuildFinder& find_build) {
  KRPC_RETURN_IF_ERROR(inputs_.Open(find_build));
  Result<std::unique_ptr<Sink>> sink = MakeSink(find_build);
  KRPC_RETURN_IF_ERROR(sink.status());
  sink_ = *std::move(sink);
  return Status::OK();
}

Result<std::unique_ptr<Sink>> Instance::MakeSink(const BuildFinder& find_build) const {
  const size_t id = plan_.fragment();
  const size_t position = plan_.position();
  switch (fragment_.sink_case()) {
    case catalog::FragmentPB::kDataStream:
    case catalog::FragmentPB::kPlanRoot:
      return MakeSendingSink(query_, id, position);
    case catalog::FragmentPB::kTable:
      return MakeTableSink(query_, id, position);
    case catalog::FragmentPB::kHashJoinBuilder:
    case catalog::FragmentPB::kNestedLoopJoinBuilder:
      return MakeJoinBuilder(query_, id, position, find_build(id, position));
    case catalog::FragmentPB::SINK_NOT_SET:
      break;
  }
  return Status::InvalidArgument("a fragment has no sink");
}

Status Instance::Start(std::function<void()> on_end) {
  Result<std::thread> thread = internal::StartThread("krpc-instance", [this, on_end = std::move(on_end)] {
    try {
      outcome_ = Run();
    } catch (...) {
      outcome_ = internal::HideCurrentException("the executor");
    }
    final_cpu_time_ = CpuTime(CLOCK_THREAD_CPUTIME_ID);
    on_end();
  });
  KRPC_RETURN_IF_ERROR(thread.status());
  thread_ = *std::move(thread);
  return Status::OK();
}

Status Instance::Run() {
  const Result<std::unique_ptr<Connection>> connection = query_.database.Connect(stop_.get_token());
  KRPC_RETURN_IF_ERROR(connection.status());
  const Result<std::string> with = inputs_.Bind(**connection);
  KRPC_RETURN_IF_ERROR(with.status());
  KRPC_RETURN_IF_ERROR(sink_->Consume(**connection, *with + fragment_.sql(), [this] { inputs_.Close(); }));
  // DuckDB abandons an input that it does not need, and its senders must not wait while this one does.
  inputs_.Close();
  for (const ScanRangesPB& ranges : plan_.inputs()) KRPC_RETURN_IF_ERROR(CheckUnchanged(ranges));
  return sink_->Finish(**connection);
}

void Instance::StopIfUnwanted() {
  if (stop_.stop_requested() || sink_->IsWanted()) return;
  is_unwanted_ = true;
  stop_.request_stop();
}

Status Instance::Join() {
  thread_.join();
  if (outcome_.ok() || is_unwanted_) return Status::OK();
  return Explain(outcome_);
}

Status Instance::Explain(const Status& failure) const {
  if (stop_.stop_requested() && failure.IsAborted()) return Status::Aborted("the query was stopped");
  if (!IsOutOfMemory(failure)) return WithoutColumnName(ExplainScanFailure(failure));
  if (failure.message().find("max_temp_directory_size") == std::string::npos) return query_.memory.Exceeded();
  return Status::IOError("the query has filled the disk of the scratch folder " + query_.resources.scratch_dir);
}

control::Counters Instance::counters() {
  control::Counters counters;
  inputs_.AddCounters(counters);
  sink_->AddCounters(counters);
  clockid_t clock = {};
  const bool is_running = thread_.joinable() && pthread_getcpuclockid(thread_.native_handle(), &clock) == 0;
  const int64_t so_far = is_running ? CpuTime(clock) : 0;
  counters[counter::kCpuTime] = std::max(so_far, final_cpu_time_.load());
  return counters;
}

}  // namespace krpc::exec
