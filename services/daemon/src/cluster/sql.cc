#include <strings.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <iostream>
#include <memory>
#include <sstream>

#include "base/text.h"
#include "cluster/commands.h"
#include "cluster/printer.h"
#include "cluster/script.h"
#include "cluster/sql_client.h"
#include "shared/security.h"

namespace krpc::daemon {
namespace {

class SqlRunner {
 public:
  SqlRunner(const SqlCommand& command, std::optional<ClusterDir> dir, const SecurityPB& security)
      : command_(command), dir_(std::move(dir)), client_({.security = AsClient(security)}), session_(client_) {}

  Status RunScript(std::istream& input) {
    Script script(input);
    for (bool is_first = true;; is_first = false) {
      const Result<std::optional<ScriptStatement>> statement = script.Next();
      if (!statement.ok() || !*statement) return statement.status();
      const Position& start = (*statement)->start;
      const SqlClient::Outcome outcome = Run((*statement)->sql);
      if (outcome.position) return outcome.status.Prepend(start.Plus(*outcome.position).ToString());
      KRPC_RETURN_IF_ERROR(is_first ? outcome.status
                                    : outcome.status.Prepend("in the statement at " + start.ToString()));
    }
  }

  Status RunShell() {
    KRPC_RETURN_IF_ERROR(Coordinator().status());
    std::cerr << "End each statement with a semicolon. Ctrl-D or \"quit;\" leaves.\n";
    Script script(std::cin, [](bool continues) { std::cerr << (continues ? "   -> " : "krpc> "); });
    while (!std::cin.bad()) {
      const Result<std::optional<ScriptStatement>> next = script.Next();
      Status status = next.status();
      if (next.ok()) {
        if (!*next) std::cerr << '\n';
        if (!*next || strcasecmp((*next)->sql.c_str(), "quit") == 0 || strcasecmp((*next)->sql.c_str(), "exit") == 0)
          break;
        // Nobody counts the lines of a whole session.
        const Position start = {.column = (*next)->start.column};
        const SqlClient::Outcome outcome = Run((*next)->sql);
        status = outcome.position ? outcome.status.Prepend(start.Plus(*outcome.position).ToString()) : outcome.status;
      }
      if (!status.ok()) std::cerr << "error: " << status.message() << '\n';
    }
    return Status::OK();
  }

 private:
  // Sought for each statement, so that a session outlives a coordinator that is replaced.
  Result<Address> Coordinator() const {
    if (!dir_) return Address(command_.coordinator);
    const Result<std::optional<DaemonPB>> found = dir_->Find({Role::kCoordinator});
    KRPC_RETURN_IF_ERROR(found.status());
    if (*found && !(*found)->address().empty()) return Address((*found)->address());
    return Status::ServiceUnavailable("no coordinator is running in " + internal::Quoted(dir_->path().string()) +
                                      ": run `krpc-cluster start`");
  }

  SqlClient::Outcome Run(const std::string& sql) {
    const Result<Address> coordinator = Coordinator();
    if (!coordinator.ok()) return {coordinator.status()};
    CsvPrinter csv(std::cout);
    TablePrinter table(std::cout);
    Printer& printer = command_.csv ? static_cast<Printer&>(csv) : table;
    return session_.Run(*coordinator, sql, [&](const FetchResponsePB& piece) {
      printer.Print(piece);
      return std::cout.flush() ? Status::OK() : Status::IOError("cannot write the result");
    });
  }

  const SqlCommand& command_;
  const std::optional<ClusterDir> dir_;
  Client client_;
  SqlClient session_;
};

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
    return runner.RunScript(text);
  }
  if (command.file && *command.file != "-") {
    std::ifstream file(*command.file, std::ios::binary);
    if (!file) return FileError("open", *command.file, errno);
    return runner.RunScript(file).Prepend(*command.file);
  }
  return isatty(STDIN_FILENO) != 0 ? runner.RunShell() : runner.RunScript(std::cin);
}

}  // namespace krpc::daemon
