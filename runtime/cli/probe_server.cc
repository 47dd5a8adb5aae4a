// krpc-probe-server: serves probe.proto on loopback, for checking clients against.
#include <glog/logging.h>
#include <krpc/server.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <memory>

#include "probe_service.h"

namespace {

int Serve(uint16_t port, const krpc::ServiceOptions& options) {
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  krpc::Server server;
  server.AddService(std::make_shared<krpc::probe::ProbeService>(), options);
  if (const krpc::Status started = server.Start({"127.0.0.1", port}); !started.ok()) {
    std::cerr << "krpc-probe-server: " << started << '\n';
    return 1;
  }
  std::cout << "PORT " << server.port() << '\n' << std::flush;

  int received = 0;
  sigwait(&stop_signals, &received);
  server.Shutdown();
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  uint16_t port = 0;
  krpc::ServiceOptions options;
  bool run_inline = false;
  CLI::App app("Serves probe.proto on loopback and prints 'PORT n'. SIGTERM drains it.");
  app.add_option("--port", port, "The port to listen on; 0 picks a free one");
  app.add_option("--threads", options.threads, "The most handlers that run at once")->check(CLI::PositiveNumber);
  app.add_option("--queue", options.max_queued_calls, "The most calls that wait")->check(CLI::NonNegativeNumber);
  app.add_flag("--inline", run_inline, "Run handlers on the I/O thread");
  CLI11_PARSE(app, argc, argv);
  if (run_inline) options.dispatch = krpc::Dispatch::kInline;

  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  return Serve(port, options);
} catch (const std::exception& error) {
  std::cerr << "krpc-probe-server: " << error.what() << '\n';
  return 1;
}
