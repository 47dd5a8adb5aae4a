// krpc-probe-server: serves probe.proto on loopback, for checking clients against.
#include <glog/logging.h>
#include <krpc/server.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include "probe_service.h"

namespace {

int Serve(uint16_t port, const krpc::ServerSecurity& security, const krpc::ServiceOptions& options) {
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  krpc::Server server({.security = security});
  server.AddService(std::make_shared<krpc::probe::ProbeService>(), options);
  if (const krpc::Status started = server.Start({"127.0.0.1", port}); !started.ok()) {
    std::cerr << "krpc-probe-server: " << started << '\n';
    return 1;
  }
  std::cout << "PORT " << server.port() << '\n' << std::flush;

  for (int received = 0; sigwait(&signals, &received) == 0 && received == SIGHUP;) {
    std::cerr << "krpc-probe-server: reloading certificates: " << server.ReloadCertificates() << '\n';
  }
  server.Shutdown();
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  uint16_t port = 0;
  krpc::ServiceOptions options;
  bool run_inline = false;
  CLI::App app(
      "Serves probe.proto on loopback and prints 'PORT n'. SIGTERM drains it; SIGHUP reloads its certificates.");
  app.add_option("--port", port, "The port to listen on; 0 picks a free one");
  app.add_option("--threads", options.threads, "The most handlers that run at once")->check(CLI::PositiveNumber);
  app.add_option("--queue", options.max_queued_calls, "The most calls that wait")->check(CLI::NonNegativeNumber);
  app.add_flag("--inline", run_inline, "Run handlers on the I/O thread");

  krpc::ServerSecurity security;
  bool self_signed = false;
  const std::map<std::string, krpc::Requirement> requirements{{"disabled", krpc::Requirement::kDisabled},
                                                              {"optional", krpc::Requirement::kOptional},
                                                              {"required", krpc::Requirement::kRequired}};
  std::string encryption = "optional";
  std::string authentication = "optional";
  app.add_flag("--tls", self_signed, "Offer TLS with a self-signed certificate");
  app.add_option("--cert", security.tls.certificate_file, "Offer TLS with this certificate");
  app.add_option("--key", security.tls.key_file, "The certificate's key");
  app.add_option("--ca", security.tls.ca_file, "Authenticate clients whose certificates this authority signed");
  app.add_option("--keytab", security.keytab_file, "Offer Kerberos, as the service 'kudu'");
  app.add_flag("--encrypt_loopback", security.encrypt_loopback, "Encrypt after the TLS handshake");
  app.add_option("--encryption", encryption)->check(CLI::IsMember(requirements));
  app.add_option("--authentication", authentication)->check(CLI::IsMember(requirements));
  CLI11_PARSE(app, argc, argv);
  if (run_inline) options.dispatch = krpc::Dispatch::kInline;
  security.encryption = requirements.at(encryption);
  security.authentication = requirements.at(authentication);
  if (!self_signed && security.tls.certificate_file.empty()) {
    if (security.encryption == krpc::Requirement::kRequired)
      throw std::invalid_argument("--encryption=required needs --tls or --cert");
    security.encryption = krpc::Requirement::kDisabled;
  }

  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  return Serve(port, security, options);
} catch (const std::exception& error) {
  std::cerr << "krpc-probe-server: " << error.what() << '\n';
  return 1;
}
