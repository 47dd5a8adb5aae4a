// krpcd: one daemon of a cluster. See docs/cluster/cluster.md.
#include <glog/logging.h>

#include <iostream>
#include <map>
#include <set>

#include "krpcd/java.h"
#include "krpcd/serve.h"
#include "shared/command_line.h"
#include "shared/limits.h"

namespace krpc::daemon {
namespace {

// The flags that only some roles take.
using RoleFlags = std::map<const CLI::Option*, std::set<Role>>;

CLI::Option* AddAddress(CLI::App& app, const std::string& flag, const std::string& help, auto& address) {
  const auto store = [&address](const std::string& text) { address = Address(text); };
  const auto check = [](const std::string& text) { return Address(text).status().message(); };
  return app.add_option_function<std::string>(flag, store, help)->type_name("HOST:PORT")->check(check);
}

void AddCommonFlags(CLI::App& app, DaemonOptions& options) {
  const auto set_role = [&](const std::string& name) { options.role = DaemonName::Parse(name)->role; };
  app.add_option_function<std::string>("--role", set_role)
      ->required()
      ->check(CLI::IsMember({"coordinator", "executor", "admission", "catalog"}));
  AddAddress(app, "--listen",
             "Also unix:PATH. Port 0 picks a free one. Default: 127.0.0.1:0, or a socket in --cluster_dir",
             options.listen);
  AddAddress(app, "--status_listen", "Serve /metrics and status pages here, over plain HTTP. Default: nowhere",
             options.status_listen);
  AddNumber(app, "--drain_seconds", 0, kDay, "The longest that SIGTERM waits for work to end. Default: 30",
            [&](int64_t seconds) { options.drain_timeout = std::chrono::seconds(seconds); });
  CLI::Option* cluster = app.add_option("--cluster_dir", options.cluster_dir,
                                        "Join the local cluster in this folder, and find its daemons");
  AddNumber(app, "--number", 1, kBillion, "Tells it from others of its role in that cluster", [&](int64_t number) {
    options.number = static_cast<int>(number);
  })->needs(cluster);
  AddSecurityFlags(app, options.security);
  app.add_option("--daemon_user", options.daemon_users, "Another user who may act as a daemon. Default: only its own")
      ->group("Security");
}

RoleFlags AddRoleFlags(CLI::App& app, DaemonOptions& options) {
  RoleFlags flags;
  std::set<Role> roles;
  const auto add = [&](CLI::Option* flag) {
    std::string group;
    for (const Role role : roles) group += (group.empty() ? "For --role=" : " and ") + ToString(role);
    flags[flag] = roles;
    return flag->group(group);
  };

  roles = {Role::kCoordinator, Role::kExecutor};
  add(AddAddress(app, "--admission", "The admission daemon", options.admission));
  add(app.add_option("--hostname", options.hostname, "How other daemons reach it. Default: the host of --listen"));

  roles = {Role::kCoordinator};
  add(AddAddress(app, "--catalog", "The catalog daemon", options.catalog));
  add(AddNumber(app, "--max_statements", 1, 10'000, "The most that are open at once. Default: 256",
                [&](int64_t count) { options.max_statements = count; }));
  add(AddNumber(app, "--instances_per_host", 1, kMostInstancesPerHost,
                "The threads for a fragment on each executor. Default: 1",
                [&](int64_t count) { options.instances_per_host = count; }));

  roles = {Role::kCoordinator, Role::kCatalog};
  add(app.add_option("--jvm_args", options.jvm_args, "These beat $LIBHDFS_OPTS and $JAVA_TOOL_OPTIONS"));
  add(AddNumber(app, "--jvm_debug_port", 0, 65'535, "Accept a Java debugger on loopback. 0 picks a free port",
                [&](int64_t port) { options.jvm_debug_port = port; }));

  roles = {Role::kExecutor};
  add(AddNumber(app, "--memory_mib", 1, kBillion, "What it offers to queries. Default: half of the machine's",
                [&](int64_t mib) { options.memory_bytes = mib << 20; }));
  add(AddNumber(app, "--slots", 1, 100'000, "The threads that it offers to queries. Default: four for each core",
                [&](int64_t slots) { options.slots = slots; }));
  add(app.add_option("--scratch_dir", options.scratch_dir, "Where queries spill. Default: $TMPDIR, or /tmp"));

  roles = {Role::kAdmission};
  CLI::Option* pools = add(app.add_option("--pools_file", options.pools_file, "Pools, as pools.proto describes them"));
  add(AddNumber(app, "--max_running", 1, kBillion, "The most queries that run at once. Default: no limit",
                [&](int64_t count) { options.max_running = count; }))
      ->excludes(pools);
  add(AddNumber(app, "--max_queued", 0, kBillion, "The most that wait; 0 means no queue. Default: 200",
                [&](int64_t count) { options.max_queued = count; }))
      ->excludes(pools);
  add(AddNumber(app, "--recovery_seconds", 0, kDay, "How long it learns what runs before it admits more. Default: 10",
                [&](int64_t seconds) { options.recovery_period = std::chrono::seconds(seconds); }));

  roles = {Role::kCatalog};
  CLI::Option* state = add(app.add_option("--state_dir", options.state_dir, "Embed a metastore in this folder"));
  add(app.add_option("--metastore_uri", options.metastore_uri, "Use this metastore, as in thrift://host:9083"))
      ->excludes(state);
  return flags;
}

// What is wrong with the flags taken together, or nothing.
std::string FindMistake(const DaemonOptions& options, const RoleFlags& flags) {
  const std::string role = "--role=" + ToString(options.role);
  for (const auto& [flag, roles] : flags) {
    if (flag->count() > 0 && !roles.contains(options.role)) return role + " does not take " + flag->get_name();
  }
  if (!options.cluster_dir.empty()) return "";
  if (options.role == Role::kCoordinator && !options.catalog) return role + " needs --catalog";
  if ((options.role == Role::kCoordinator || options.role == Role::kExecutor) && !options.admission) {
    return role + " needs --admission";
  }
  if (options.role == Role::kCatalog && options.state_dir.empty() && options.metastore_uri.empty()) {
    return role + " needs --state_dir or --metastore_uri";
  }
  return "";
}

int Main(int argc, char** argv) {
  DaemonOptions options;
  CLI::App app(
      "One daemon of a KRPC cluster. It prints 'READY address' when it serves, and logs to standard error.\n"
      "SIGTERM drains it; SIGHUP reloads its certificates.",
      "krpcd");
  AddCommonFlags(app, options);
  const RoleFlags role_flags = AddRoleFlags(app, options);
  if (const std::optional<int> status = ParseCommandLine(app, argc, argv)) return *status;
  if (const std::string mistake = FindMistake(options, role_flags); !mistake.empty()) {
    std::cerr << "krpcd: " << mistake << '\n';
    return 2;
  }

  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  google::InstallFailureSignalHandler();  // Before the JVM, which then passes on only the faults that are not its own.
  const Status served = Serve(options);
  if (!served.ok()) std::cerr << "krpcd: " + served.message() + '\n';
  if (HasJvm(options.role)) ExitWithJava(served.ok() ? 0 : 1);
  return served.ok() ? 0 : 1;
}

}  // namespace
}  // namespace krpc::daemon

int main(int argc, char** argv) { return krpc::daemon::Main(argc, argv); }
