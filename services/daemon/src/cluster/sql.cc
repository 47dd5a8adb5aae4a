#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <iostream>
#include <sstream>

#include "cluster/commands.h"
#include "cluster/interrupts.h"
#include "cluster/screen_text.h"
#include "cluster/script.h"
#include "cluster/shell.h"
#include "cluster/sql_runner.h"

namespace krpc::daemon {
namespace {

Status RunScript(SqlRunner& runner, std::istream& input) {
  Script script(input);
  for (bool is_first = true;; is_first = false) {
    const Result<std::optional<ScriptStatement>> statement = script.Next();
    if (!statement.ok() || !*statement) return statement.status();
    const Position& start = (*statement)->start;
    const SqlRunner::Outcome outcome = runner.Run((*statement)->sql);
    Status status = outcome.status;
    if (outcome.position) {
      status = status.Prepend(start.Plus(*outcome.position).ToString());
    } else if (!is_first) {
      status = status.Prepend("in the statement at " + start.ToString());
    }
    if (outcome.signal == SIGINT && !status.ok()) std::cerr << "krpc-cluster: " + ScreenLines(status.message()) + '\n';
    if (outcome.signal != 0) ExitBySignal(outcome.signal);
    if (!status.ok() || outcome.quit) return status;
  }
}

}  // namespace

Status RunSql(const SqlCommand& command) {
  std::optional<ClusterDir> dir;
  SecurityPB security;
  if (command.coordinator.empty()) {
    if (command.dir.empty()) return Status::InvalidArgument("sql needs --dir or --coordinator");
    const Result<ClusterDir> opened = ClusterDir::Open(command.dir);
    KRPC_RETURN_IF_ERROR(opened.status());
    const Result<SettingsPB> settings = opened->ReadSettings();
    KRPC_RETURN_IF_ERROR(settings.status());
    dir = *opened;
    security = settings->security();
  }
  security.MergeFrom(command.security);
  SqlRunner runner(command, dir, security);

  if (command.text) {
    std::istringstream text(*command.text);
    return RunScript(runner, text);
  }
  if (command.file && *command.file != "-") {
    std::ifstream file(*command.file, std::ios::binary);
    if (!file) return FileError("open", *command.file, errno);
    return RunScript(runner, file).Prepend(*command.file);
  }
  return isatty(STDIN_FILENO) != 0 ? RunShell(runner) : RunScript(runner, std::cin);
}

}  // namespace krpc::daemon
