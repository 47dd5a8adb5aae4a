#include "cluster/sql_runner.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <memory>

#include "base/text.h"
#include "cluster/output.h"
#include "cluster/printer.h"
#include "shared/security.h"

namespace krpc::daemon {
namespace {

constexpr const char* kHelp = R"(A statement ends with a semicolon, and may have many lines.

  SELECT ...                     A query
  EXPLAIN [ANALYZE] SELECT ...   Its plan; ANALYZE runs it, and adds what each fragment did
  SHOW DATABASES, SHOW TABLES    What there is
  DESCRIBE table                 Its columns
  USE database                   For the tables that are named without one
  CREATE, INSERT, DROP           Make, fill and remove tables
  SET [option = value]           List this session's options, or change one

  profile                        What each fragment of the last query did
  help                           This text
  quit, or Ctrl-D                Leave

Ctrl-C cancels a statement or clears what you have typed. Up and Down go through the history, and Ctrl-R searches it.
)";

enum class LocalCommand { kNone, kHelp, kProfile, kQuit };

LocalCommand LocalCommandOf(std::string_view text) {
  static const std::map<std::string, LocalCommand> commands = {
      {"help", LocalCommand::kHelp}, {"\\?", LocalCommand::kHelp},   {".help", LocalCommand::kHelp},
      {"quit", LocalCommand::kQuit}, {"\\q", LocalCommand::kQuit},   {".quit", LocalCommand::kQuit},
      {"exit", LocalCommand::kQuit}, {".exit", LocalCommand::kQuit}, {"profile", LocalCommand::kProfile}};
  constexpr std::string_view kSpace = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  const auto found =
      commands.find(krpc::internal::LowerCase(text.substr(std::min(text.find_first_not_of(kSpace), text.size()))));
  return found != commands.end() ? found->second : LocalCommand::kNone;
}

std::unique_ptr<Printer> PrinterFor(std::string_view sql, bool csv, std::ostream& out) {
  constexpr std::string_view kExplain = "explain";
  if (csv) return std::make_unique<CsvPrinter>(out);
  if (krpc::internal::LowerCase(sql.substr(0, kExplain.size())) == kExplain) return std::make_unique<PlanPrinter>(out);
  return std::make_unique<TablePrinter>(out);
}

FetchResponsePB AsResult(const ProfilePB& profile) {
  FetchResponsePB result;
  *result.mutable_columns() = profile.columns();
  *result.mutable_rows() = profile.rows();
  result.set_done(true);
  return result;
}

}  // namespace

bool IsLocalCommand(std::string_view text) { return LocalCommandOf(text) != LocalCommand::kNone; }

SqlRunner::SqlRunner(const SqlCommand& command, std::optional<ClusterDir> dir, const SecurityPB& security)
    : command_(command), dir_(std::move(dir)), client_({.security = AsClient(security)}), session_(client_) {}

Result<Address> SqlRunner::Coordinator() const {
  if (!dir_) {
    Address address(command_.coordinator);
    KRPC_RETURN_IF_ERROR(address.status().Prepend("--coordinator"));
    return address;
  }
  const Result<std::optional<DaemonPB>> found = dir_->Find({Role::kCoordinator});
  KRPC_RETURN_IF_ERROR(found.status());
  if (*found && !(*found)->address().empty()) return Address((*found)->address());
  return Status::ServiceUnavailable("no coordinator is running in " + internal::Quoted(dir_->path().string()) +
                                    ": run `krpc-cluster start`");
}

SqlRunner::Outcome SqlRunner::Run(const std::string& sql) {
  const Interrupts interrupts;
  const SignalHandler broken_pipe(SIGPIPE, SIG_IGN);  // Until the statement is closed.
  StatusLine status_line;
  Output output(interrupts, status_line);
  std::ostream out(&output);
  const std::unique_ptr<Printer> printer = PrinterFor(sql, command_.csv, out);

  bool has_profile = false;
  const auto show = [&](const FetchResponsePB& piece) {
    has_profile = piece.has_profile();
    if (has_profile) last_profile_ = AsResult(piece.profile());
    status_line.Note(piece);
    printer->Print(piece);
    out.flush();
    return output.status();
  };
  const auto supervise = [&] {
    const int count = interrupts.count();
    status_line.Refresh(/*cancelling=*/count > 0);
    return count == 0 ? SqlClient::Wish::kGoOn : count == 1 ? SqlClient::Wish::kCancel : SqlClient::Wish::kStopWaiting;
  };

  Outcome outcome;
  switch (LocalCommandOf(sql)) {
    case LocalCommand::kHelp:
      out << kHelp << std::flush;
      outcome.status = output.status();
      break;
    case LocalCommand::kProfile:
      outcome.status = last_profile_ ? show(*last_profile_) : Status::NotFound("no query has finished in this session");
      break;
    case LocalCommand::kQuit:
      outcome.quit = true;
      break;
    case LocalCommand::kNone:
      const Result<Address> coordinator = Coordinator();
      outcome = {coordinator.ok() ? session_.Run(*coordinator, sql, show, supervise)
                                  : SqlClient::Outcome{coordinator.status()}};
      if (outcome.status.ok()) status_line.Finish();
      if (outcome.status.ok() && has_profile && command_.profile) TablePrinter(std::cerr).Print(*last_profile_);
      break;
  }
  outcome.signal = output.reader_has_left() ? SIGPIPE : interrupts.count() > 0 ? SIGINT : 0;
  return outcome;
}

}  // namespace krpc::daemon
