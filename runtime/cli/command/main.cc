// krpc: lists, describes, calls and loads any KRPC service.
#include <fcntl.h>
#include <glog/logging.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "base/utf8.h"
#include "commands.h"
#include "flags.h"
#include "near_name.h"

#ifdef KRPC_HAS_HTTP
#include <krpc/http.h>
#endif

namespace krpc::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kMistake = 2;

// Otherwise a socket could get the number of a closed one, and be read as the requests or sent the output. Each is
// opened the wrong way round, so that using it still fails.
void HoldClosedStandardFiles() {
  for (const int file : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(file, F_GETFD) < 0) open("/dev/null", file == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

class Program {
 public:
  Program() {
    app_.set_version_flag("--version", "krpc " KRPC_VERSION_TEXT);
    app_.require_subcommand(0, 1)->allow_extras();

    CLI::App& list = AddCommand("list", "List the services, or the methods of one",
                                [this](Client& client) { return List(client, target_, name_); });
    list.add_option("SERVICE", name_, "package.Service");
    AddSchemaFlags(list, target_);

    CLI::App& describe = AddCommand("describe", "Show a declaration", [this](Client& client) {
      return wants_blank_request_ ? PrintBlankRequest(client, target_, name_, call_.format)
                                  : Describe(client, target_, name_);
    });
    describe.add_option("NAME", name_, "The full name of a service, method, message or enum. Default: all services");
    describe.add_flag("--request", wants_blank_request_,
                      "Print a request for that method, or that message, to fill in");
    AddFormatFlag(describe, call_.format, "Of that request")->needs("--request");
    AddSchemaFlags(describe, target_);

    CLI::App& call =
        AddCommand("call", "Call a method", [this](Client& client) { return Call(client, target_, call_, output_); });
    AddCallFlags(call, call_);
    call.add_flag("--emit_defaults", output_.emit_defaults, "In JSON, also print the fields that have default values");
    call.add_flag("--emit_metadata", output_.emit_metadata, "Print the answer's metadata on standard error");
    call.add_option("--sidecars_out", output_.sidecars_dir, "Save the response's sidecars as DIR/sidecar-0 and so on")
        ->type_name("DIR");
    AddSchemaFlags(call, target_);

    CLI::App& bench = AddCommand("bench", "Load a method, and time it",
                                 [this](Client& client) { return Bench(client, target_, call_, load_); });
    AddCallFlags(bench, call_);
    AddLoadFlags(bench);
    // The concurrency bounds them.
    bench.callback([this] { target_.client.max_unsent_bytes_per_connection = SIZE_MAX; });
    AddBalancingFlag(bench, target_);
    AddSchemaFlags(bench, target_);

    AddCommand("health", "Ask whether a server wants calls", [this](Client& client) {
      return CheckHealth(client, target_, name_);
    }).add_option("SERVICE", name_, "package.Service. Default: the server as a whole");
    for (CLI::App* command : app_.get_subcommands({})) AddConnectionFlags(*command, target_);
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& help) {
      return app_.exit(help);
    } catch (const CLI::ParseError& error) {
      const Status unknown = CheckNothingIsLeft();
      return Report(unknown.ok() ? Status::InvalidArgument(error.what() + std::string("; see --help")) : unknown);
    }
    if (const Status unknown = CheckNothingIsLeft(); !unknown.ok()) return Report(unknown);
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return kMistake;
    }
    const std::string command = app_.get_subcommands().front()->get_name();
    const Status address = SettleAddress(/*reads_only_schema=*/command == "list" || command == "describe");
    return Report(address.ok() ? RunCommand(command) : address);
  }

 private:
  using Action = std::function<Status(Client&)>;

  Status RunCommand(const std::string& name) const {
    Client client(target_.client);
#ifdef KRPC_HAS_HTTP
    AddHttp(client);
#endif
    return actions_.at(name)(client);
  }

  CLI::App& AddCommand(const std::string& name, const std::string& help, Action action) {
    actions_[name] = std::move(action);
    CLI::App& command = *app_.add_subcommand(name, help);
    command.add_option(
        "ADDRESS", target_.address,
        "host:port, [::1]:port or unix:path, or several with commas between; for gRPC, begin with grpc:// or grpcs://");
    return command;
  }

  void AddLoadFlags(CLI::App& bench) {
    bench
        .add_option("--requests", call_.requests_file,
                    "Give each call the next request of this file: JSON values, or with --format=text lines")
        ->type_name("FILE")
        ->check([](const std::string& name) -> std::string {
          if (name == "-" || CLI::ExistingPath(name).empty()) return "";
          return "there is no file \"" + name + "\". Give its name with no @, or for a count use --calls";
        })
        ->excludes("REQUEST");
    bench.add_flag("--template", load_.is_template,
                   "For each call, fill in {{number}}, {{random LOWEST HIGHEST}}, {{letters COUNT}} and {{uuid}}");
    bench.add_option("-n,--calls", load_.calls, "Stop after this many")
        ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""));
    AddDurationFlag(
        bench, "-z,--duration", [this](Duration time) { load_.duration = time; },
        "Stop after this long. Default: 10s more than the ramp, unless --calls is given");
    bench.add_option("-c,--concurrency", load_.concurrency, "Calls in flight. Default: 16")
        ->check(CLI::Range(1, 65'536).description(""));
    bench.add_option("--connections", load_.connections, "Connections that share them. Default: 1")
        ->check(CLI::Range(1, 65'536).description(""));
    bench.add_option("--rate", load_.calls_per_second,
                     "Start this many calls a second, and time each from when it was due");
    AddDurationFlag(
        bench, "--ramp", [this](Duration time) { load_.ramp = time; },
        "Take this long to rise to the rate, or else to the concurrency, and report each tenth of it");
    bench.add_option("--repeat", load_.repeat, "Send each stream the requests this many times. Default: 1")
        ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""));
    bench.add_flag("--json", load_.json, "Print the report as JSON");
  }

  Status CheckNothingIsLeft() const {
    const std::vector<std::string> left = app_.remaining(/*recurse=*/true);
    if (left.empty()) return Status::OK();
    const std::string word = left.front().substr(0, left.front().starts_with('-') ? left.front().find('=') : -1);
    std::vector<std::string> known;
    if (!app_.remaining().empty() && !word.starts_with('-')) {
      for (const auto& [name, action] : actions_) known.push_back(name);
      return Status::InvalidArgument("there is no command \"" + word + "\"" +
                                     DidYouMeanOrList(word, known, "there are"));
    }
    if (!app_.remaining().empty())
      return Status::InvalidArgument("a command must come before " + word + "; see --help");
    if (!word.starts_with('-')) {
      return Status::InvalidArgument("\"" + word + "\" is one argument too many; does the request need quotes?");
    }
    for (const CLI::Option* option : app_.get_subcommands().front()->get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
    const std::string near = DidYouMean(word, known);
    return Status::InvalidArgument("there is no flag " + word + (near.empty() ? "; see --help" : near));
  }

  // Reading files needs no server, so the address may then be left out.
  Status SettleAddress(bool reads_only_schema) {
    if (reads_only_schema && target_.has_schema_files()) {
      if (name_.empty() && target_.address.find(':') == std::string::npos) name_ = target_.address;
      return Status::OK();
    }
    if (target_.address.empty()) return Status::InvalidArgument("ADDRESS is required; see --help");
    KRPC_RETURN_IF_ERROR(Address(target_.address).status());
    return target_.is_grpc() ? CheckFlagsSuitGrpc() : Status::OK();
  }

  // Otherwise the call would go as somebody other than the user had asked for.
  Status CheckFlagsSuitGrpc() const {
    for (const std::string flag :
         {"--user", "--token_file", "--keytab", "--principal", "--credential_cache", "--kerberos_service"}) {
      if (app_.get_subcommands().front()->count(flag) == 0) continue;
      return Status::InvalidArgument(flag +
                                     " does not work with gRPC, which knows a caller only by --cert or --jwt_file");
    }
    return Status::OK();
  }

  static int Report(Status status) {
    if (!std::cout.flush() && status.ok()) status = Status::IOError("cannot write to standard output");
    if (status.ok()) return 0;
    const bool is_mistake = status.IsInvalidArgument();
    std::cerr << "krpc: " << internal::ReadableText(is_mistake ? status.message() : status.ToString()) << '\n';
    return is_mistake ? kMistake : kFailed;
  }

  CLI::App app_{"Lists, describes, calls and loads KRPC services. `krpc COMMAND --help` gives a command's flags.",
                "krpc"};
  std::map<std::string, Action> actions_;
  Target target_;
  std::string name_;
  bool wants_blank_request_ = false;
  CallFlags call_;
  OutputFlags output_;
  BenchFlags load_;
};

}  // namespace
}  // namespace krpc::cli

int main(int argc, char** argv) {
  krpc::cli::HoldClosedStandardFiles();
  // The runtime's warnings would only repeat the failure that is printed.
  FLAGS_logtostderr = true;
  FLAGS_minloglevel = google::GLOG_ERROR;
  google::InitGoogleLogging(argv[0]);
  return krpc::cli::Program().Run(argc, argv);
}
