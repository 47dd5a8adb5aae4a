#include "run/host_work.h"

#include <set>
#include <utility>

#include "files/paths.h"

namespace krpc::exec {
namespace {

// Or a consumer could wait for a build that nothing here makes.
bool IsWholeShare(const HostWork& work) {
  std::set<std::pair<size_t, size_t>> expected;
  for (int id = 0; id < work.layout.plan().fragments_size(); ++id) {
    for (size_t position = 0; position < work.layout.InstanceCount(id); ++position) {
      if (work.layout.HostOf(id, position) == work.host) expected.emplace(id, position);
    }
  }
  for (const InstancePB& instance : work.instances) {
    if (expected.erase({instance.fragment(), instance.position()}) == 0) return false;
  }
  return expected.empty();
}

Result<std::vector<std::string>> LocationsOf(const catalog::QueryPlanPB& plan) {
  std::set<std::string> paths;
  for (const catalog::FragmentPB& fragment : plan.fragments()) {
    for (const catalog::InputPB& input : fragment.inputs()) {
      if (!input.has_scan()) continue;
      const Result<std::string> path = files::LocalPath(input.scan().table().location());
      KRPC_RETURN_IF_ERROR(path.status());
      // DuckDB checks a path both as the pattern that it was given and as what that matched.
      paths.insert({*path, GlobLiteral(*path)});
    }
  }
  if (plan.has_write()) {
    const std::string& folder = plan.write().folder();
    if (!folder.starts_with('/') || folder.find('\0') != std::string::npos) {
      return Status::InvalidArgument("the folder to write is not an absolute path");
    }
    paths.insert(folder);
  }
  return std::vector<std::string>(paths.begin(), paths.end());
}

}  // namespace

Result<HostWork> HostWork::Parse(const control::Assignment& assignment) {
  const Status unreadable = Status::InvalidArgument("the executor cannot read the plan. Is it of the same release?");
  QueryContextPB context;
  if (!context.ParseFromString(assignment.context) || assignment.instances.empty()) return unreadable;
  Result<Layout> layout = Layout::Make(assignment.query_id, assignment.coordinator, std::move(context));
  KRPC_RETURN_IF_ERROR(layout.status());

  HostWork work = {.layout = *std::move(layout)};
  for (const control::InstancePlan& plan : assignment.instances) {
    if (!work.instances.emplace_back().ParseFromString(plan.plan)) return unreadable;
    KRPC_RETURN_IF_ERROR(work.layout.Check(work.instances.back()));
  }
  work.host = work.layout.HostOf(work.instances[0].fragment(), work.instances[0].position());
  if (!IsWholeShare(work)) return Status::InvalidArgument("the instances are not those of one host of the schedule");

  Result<std::vector<std::string>> locations = LocationsOf(work.layout.plan());
  KRPC_RETURN_IF_ERROR(locations.status());
  work.locations = *std::move(locations);
  return work;
}

}  // namespace krpc::exec
