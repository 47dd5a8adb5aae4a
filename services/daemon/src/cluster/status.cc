#include <google/protobuf/util/json_util.h>

#include <iostream>

#include "cluster/commands.h"
#include "cluster/printer.h"

namespace krpc::daemon {
namespace {

Status PrintAsJson(const std::map<DaemonName, DaemonPB>& daemons) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  std::string list;
  for (const auto& [name, daemon] : daemons) {
    std::string object;
    const auto printed = google::protobuf::util::MessageToJsonString(daemon, &object, options);
    if (!printed.ok()) return Status::RuntimeError(printed.ToString());
    list += (list.empty() ? "" : ",\n ") + object;
  }
  std::cout << '[' << list << "]\n";
  return Status::OK();
}

}  // namespace

Status PrintStatus(const ClusterDir& dir, bool json) {
  const Result<std::map<DaemonName, DaemonPB>> daemons = dir.List();
  KRPC_RETURN_IF_ERROR(daemons.status());
  if (json) return PrintAsJson(*daemons);
  if (daemons->empty()) {
    std::cout << "No daemon is running.\n";
    return Status::OK();
  }
  FetchResponsePB table;
  for (const char* name : {"daemon", "pid", "address", "status pages"}) table.add_columns()->set_name(name);
  for (const auto& [name, daemon] : *daemons) {
    RowPB* row = table.add_rows();
    row->add_values(name.ToString());
    row->add_values(std::to_string(daemon.pid()));
    row->add_values(daemon.address().empty() ? "starting" : daemon.address());
    row->add_values(daemon.status_url());
  }
  table.set_done(true);
  TablePrinter(std::cout).Print(table);
  return Status::OK();
}

}  // namespace krpc::daemon
