#include <google/protobuf/util/json_util.h>

#include <iostream>

#include "cluster/commands.h"
#include "cluster/printer.h"

namespace krpc::daemon {
namespace {

using DaemonsByName = std::map<DaemonName, DaemonPB>;

Status PrintAsJson(const DaemonsByName& daemons) {
  std::string list;
  for (const auto& [name, daemon] : daemons) {
    std::string object;
    const auto printed = google::protobuf::util::MessageToJsonString(daemon, &object);
    if (!printed.ok()) return Status::RuntimeError(printed.ToString());
    list += (list.empty() ? "" : ",\n ") + object;
  }
  std::cout << '[' << list << "]\n";
  return Status::OK();
}

void PrintAsTable(const DaemonsByName& live, const DaemonsByName& dead) {
  DaemonsByName all = dead;
  all.insert(live.begin(), live.end());
  FetchResponsePB table;
  for (const char* name : {"daemon", "state", "pid", "address", "status pages"}) table.add_columns()->set_name(name);
  for (const auto& [name, daemon] : all) {
    const bool is_dead = dead.contains(name);
    const char* const live_state = daemon.address().empty() ? "starting" : "running";
    RowPB* row = table.add_rows();
    row->add_values(name.ToString());
    row->add_values(is_dead ? "dead" : live_state);
    row->add_values(std::to_string(daemon.pid()));
    row->add_values(daemon.address());
    row->add_values(is_dead ? "" : daemon.status_url());
  }
  table.set_done(true);
  TablePrinter(std::cout).Print(table);
}

}  // namespace

Status PrintStatus(const ClusterDir& dir, bool json) {
  const Result<DaemonsByName> live = dir.List();
  KRPC_RETURN_IF_ERROR(live.status());
  if (json) return PrintAsJson(*live);
  const Result<DaemonsByName> dead = dir.List(ClusterDir::State::kDead);
  KRPC_RETURN_IF_ERROR(dead.status());
  if (live->empty() && dead->empty()) {
    std::cout << "No daemon is running.\n";
    return Status::OK();
  }
  PrintAsTable(*live, *dead);
  if (!dead->empty()) {
    std::cout << "`krpc-cluster start` replaces dead daemons. Their logs are in " << dir.log_dir().string() << '\n';
  }
  return Status::OK();
}

}  // namespace krpc::daemon
