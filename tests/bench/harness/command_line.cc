#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <iomanip>
#include <iostream>
#include <thread>

#include "harness/measure.h"
#include "harness/program.h"

namespace krpc_bench {
namespace {

constexpr double kMaxSeconds = 3600;

void AddSetting(CLI::App& app, const Setting& setting, std::string& value) {
  value = setting.choices.front();
  app.add_option("--" + setting.name, value, setting.help)->check(CLI::IsMember(setting.choices));
}

template <typename Enum>
void AddChoice(CLI::App& app, const std::string& flag, const std::map<std::string, Enum>& choices, Enum& value) {
  app.add_option_function<std::string>(flag, [choices, &value](const std::string& name) { value = choices.at(name); })
      ->check(CLI::IsMember(choices));
}

void AddLoadFlags(CLI::App& app, Config& config) {
  AddChoice(app, "--method",
            {{"echo", Method::kEcho}, {"record", Method::kRecord}, {"put", Method::kPut}, {"get", Method::kGet}},
            config.method);
  AddChoice(app, "--pattern",
            {{"steady", Pattern::kSteady},
             {"compute", Pattern::kCompute},
             {"sleep", Pattern::kSleep},
             {"some-block", Pattern::kSomeBlock},
             {"idle", Pattern::kIdle},
             {"reconnect", Pattern::kReconnect},
             {"beside", Pattern::kBeside},
             {"beside-apart", Pattern::kBesideApart}},
            config.pattern);
  app.add_option("--bytes", config.bytes, "The size of what a call carries")
      ->check(CLI::Range(Lane::kMinPayloadBytes, size_t{32} << 20));
  app.add_option("--in-flight", config.in_flight, "Calls at once")->check(CLI::Range(1, 1024));
  app.add_option("--connections", config.connections, "Connections that share them")->check(CLI::Range(1, 10'000));
  app.add_option("--rate", config.rate, "Evenly spaced calls a second")->check(CLI::Range(0, 1'000'000));
  app.add_flag("--stream", config.stream, "Send messages on a stream, in place of calls");
  app.add_flag("--async", config.async, "Make asynchronous calls, in place of a thread for each");
  CLI::Option* certificate =
      app.add_option("--certificate", config.certificate_file)->envname("KRPC_BENCH_CERTIFICATE");
  CLI::Option* key = app.add_option("--key", config.key_file)->envname("KRPC_BENCH_KEY");
  app.add_flag("--tls", config.tls, "Encrypt")->needs(certificate, key);
}

void AllowAllDescriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void PrintJson(const std::map<std::string, double>& figures) {
  const char* separator = "{";
  for (const auto& [name, value] : figures) {
    std::cout << separator << '"' << name << "\": " << std::fixed << std::setprecision(3) << value;
    separator = ", ";
  }
  std::cout << "}\n";
}

int Run(int argc, char** argv, const Program& program) {
  Config config;
  MeasureOptions options;
  bool on_unix_socket = false;
  double lifetime = 600;

  CLI::App app("One side of a benchmark. Give the server and the client the same load and settings.");
  app.option_defaults()->always_capture_default();
  app.require_subcommand(1);
  CLI::App* serve = app.add_subcommand("serve", "Serve on loopback, and print PORT n");
  serve->add_option("--lifetime", lifetime, "Exit after this many seconds")->check(CLI::Range(0.0, 3 * kMaxSeconds));
  CLI::App* call = app.add_subcommand("call", "Load a server on loopback, and print the figures as JSON");
  call->add_option("--port", config.port, "The server's port")->required();
  call->add_option("--server-pid", options.server_pid, "The server's process, for its CPU time and memory");
  call->add_option("--warmup", options.warmup_seconds, "Unmeasured seconds")->check(CLI::Range(0.0, kMaxSeconds));
  call->add_option("--seconds", options.seconds, "Measured seconds")->check(CLI::Range(0.0, kMaxSeconds));
  CLI::App* setups = app.add_subcommand("setups", "Print the flags of each way to run a load, a line for each");
  for (CLI::App* side : {serve, call, setups}) {
    AddLoadFlags(*side, config);
    side->add_flag("--unix", on_unix_socket, "Use a Unix socket, which the client finds by --server-pid");
    for (const Setting& setting : program.settings) AddSetting(*side, setting, config.settings[setting.name]);
  }
  CLI11_PARSE(app, argc, argv);
  if (on_unix_socket) config.unix_name = "krpc-bench-" + std::to_string(call->parsed() ? options.server_pid : getpid());
  AllowAllDescriptors();

  if ((config.tls && !program.has_tls) || (config.stream && !program.has_streams)) {
    if (!setups->parsed()) Fail(config.stream ? "this program has no streams" : "this program has no TLS");
  } else if (setups->parsed()) {
    for (const std::string& flags : program.setups ? program.setups(config) : std::vector<std::string>(1)) {
      std::cout << flags << '\n';
    }
  } else if (serve->parsed()) {
    program.serve(config, [lifetime](uint16_t port) {
      std::cout << "PORT " << port << std::endl;
      std::this_thread::sleep_for(std::chrono::duration<double>(lifetime));
      std::_Exit(0);
    });
  } else {
    PrintJson(Measure(program, config, options));
  }
  return 0;
}

}  // namespace

int Main(int argc, char** argv, const Program& program) {
  try {
    return Run(argc, argv, program);
  } catch (const std::exception& error) {
    Fail(error.what());
  }
}

}  // namespace krpc_bench
