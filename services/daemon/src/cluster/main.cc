// krpc-cluster: runs a cluster on this machine, and SQL on it. See docs/cluster/cluster.md.
#include <fcntl.h>
#include <glog/logging.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "cluster/commands.h"
#include "cluster/screen_text.h"
#include "shared/command_line.h"
#include "shared/limits.h"

namespace krpc::daemon {
namespace {

struct Flags {
  std::string dir;
  std::optional<Duration> timeout;
  SettingsPB settings;
  bool json = false;
  SqlCommand sql;
};

CLI::App* AddCommand(CLI::App& app, const char* name, const char* help, Flags& flags) {
  CLI::App* command = app.add_subcommand(name, help);
  command->add_option("--dir", flags.dir, "The folder with all of the cluster's state")->required();
  return command;
}

void AddTimeout(CLI::App& command, const char* help, Flags& flags) {
  AddNumber(command, "--timeout_seconds", 0, kDay, help,
            [&](int64_t seconds) { flags.timeout = std::chrono::seconds(seconds); });
}

void AddStart(CLI::App& app, Flags& flags) {
  CLI::App& start = *AddCommand(
      app, "start", "Start the daemons, or replace those that have died. Flags are remembered until `stop`", flags);
  SettingsPB& settings = flags.settings;
  AddNumber(start, "--executors", 0, 256, "Default: 2", [&](int64_t count) { settings.set_executors(count); });
  AddNumber(start, "--memory_mib", 1, kBillion, "For each executor. Default: half of the machine's, divided among them",
            [&](int64_t mib) { settings.set_memory_mib(mib); });
  AddNumber(start, "--instances_per_host", 1, kMostInstancesPerHost,
            "The threads for a fragment on each executor. Default: the cores, divided among the executors",
            [&](int64_t count) { settings.set_instances_per_host(count); });
  start.add_option_function<std::string>(
      "--jvm_args", [&](const std::string& text) { settings.set_jvm_args(text); },
      "For the JVMs of the coordinator and the catalog, as in --jvm_args=-Xmx2g");
  start.add_flag_function(
      "--jvm_debug", [&](int64_t count) { settings.set_jvm_debug(count > 0); }, "Give each JVM a loopback debug port");
  AddNumber(start, "--max_running", 1, kBillion, "The most queries that run at once. Default: no limit",
            [&](int64_t count) { settings.set_max_running(count); });
  AddNumber(start, "--max_queued", 0, kBillion, "The most that wait; 0 means no queue. Default: 200",
            [&](int64_t count) { settings.set_max_queued(count); });
  AddTimeout(start, "How long the daemons may take to be ready. Default: 240", flags);
  AddSecurityFlags(start, *settings.mutable_security());
}

void AddSql(CLI::App& app, SqlCommand& command) {
  CLI::App& sql = *app.add_subcommand("sql", "Run statements from -e, -f or standard input, or open a shell");
  CLI::Option* dir = sql.add_option("--dir", command.dir, "The cluster's folder");
  sql.add_option("--coordinator", command.coordinator, "A coordinator to use instead")
      ->type_name("ADDRESS")
      ->excludes(dir);
  CLI::Option* text = sql.add_option_function<std::string>(
      "-e", [&](const std::string& value) { command.text = value; }, "Statements, with semicolons between them");
  sql.add_option_function<std::string>(
         "-f", [&](const std::string& value) { command.file = value; }, "A file of them, in UTF-8")
      ->excludes(text);
  sql.add_flag("--csv", command.csv, "Print a header and rows as CSV");
  sql.add_flag("--profile", command.profile, "After each query, print what its fragments did to standard error");
  AddSecurityFlags(sql, command.security);
}

Status RunCommand(const std::string& name, const Flags& flags) {
  if (name == "sql") return RunSql(flags.sql);
  const Result<ClusterDir> dir = name == "start" ? ClusterDir::OpenOrCreate(flags.dir) : ClusterDir::Open(flags.dir);
  KRPC_RETURN_IF_ERROR(dir.status());
  if (name == "status") return PrintStatus(*dir, flags.json);
  std::signal(SIGPIPE, SIG_IGN);  // A reader that has left must not end a change half way.
  if (name == "start") return StartCluster(*dir, flags.settings, flags.timeout.value_or(std::chrono::minutes(4)));
  // Just over a daemon's own limit on its drain.
  return StopCluster(*dir, flags.timeout.value_or(std::chrono::seconds(35)));
}

int Main(int argc, char** argv) {
  // If our caller has closed a standard descriptor, the next file that we open must not stand in for it.
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  std::ios::sync_with_stdio(false);  // Or std::cin takes a failed read for the end.

  Flags flags;
  CLI::App app("Runs a KRPC cluster on this machine, and SQL on it.", "krpc-cluster");
  app.require_subcommand(1);
  AddStart(app, flags);
  AddCommand(app, "status", "List the daemons, live and dead", flags)
      ->add_flag("--json", flags.json, "Print the live ones as JSON");
  AddSql(app, flags.sql);
  AddTimeout(*AddCommand(app, "stop", "Drain and stop the daemons", flags),
             "How long each role may drain before it is killed. Default: 35", flags);
  if (const std::optional<int> status = ParseCommandLine(app, argc, argv)) return *status;

  FLAGS_logtostderr = true;
  FLAGS_minloglevel = google::GLOG_ERROR;
  google::InitGoogleLogging(argv[0]);
  const std::string command = app.get_subcommands().front()->get_name();
  Status status = RunCommand(command, flags);
  if (status.ok() && command == "status" && !std::cout.flush()) status = Status::IOError("cannot write the output");
  if (!status.ok()) std::cerr << "krpc-cluster: " << ScreenLines(status.message()) << '\n';
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace krpc::daemon

int main(int argc, char** argv) { return krpc::daemon::Main(argc, argv); }
