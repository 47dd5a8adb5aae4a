// krpc-probe-server: serves probe.proto on loopback, for checking clients against.
#include <glog/logging.h>
#include <krpc/health.h>
#include <krpc/reflection.h>
#include <krpc/server.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/requirement_names.h"
#include "probe_service.h"
#include "streams_service.h"

#ifdef KRPC_HAS_COMPRESSION
#include <krpc/compression.h>
#endif
#ifdef KRPC_HAS_HTTP
#include <krpc/http.h>
#endif
#ifdef KRPC_HAS_STATUS_HTTP
#include <krpc/status_server.h>
#endif

namespace {

#ifdef KRPC_HAS_STATUS_HTTP
// Gives the port, and serves for as long as `owner` lasts.
krpc::Result<uint16_t> ServeStatus(const krpc::Server& server, uint16_t port, std::shared_ptr<void>& owner) {
  const auto status = std::make_shared<krpc::StatusServer>(krpc::StatusServerOptions{.title = "krpc-probe-server"});
  status->AddServer(server);
  KRPC_RETURN_IF_ERROR(status->Start({"127.0.0.1", port}));
  owner = status;
  return status->address().port();
}
#else
krpc::Result<uint16_t> ServeStatus(const krpc::Server& /*server*/, uint16_t /*port*/,
                                   std::shared_ptr<void>& /*owner*/) {
  return krpc::Status::NotSupported("this program was built without KRPC_BUILD_STATUS_HTTP");
}
#endif

int Serve(uint16_t port, std::optional<int> socket_fd, std::optional<uint16_t> status_port,
          const krpc::ServerSecurity& security, const krpc::ServiceOptions& options,
          [[maybe_unused]] bool speaks_http) {
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  krpc::ServerOptions server_options{.security = security, .collect_metrics = status_port.has_value()};
#ifdef KRPC_HAS_COMPRESSION
  server_options.compression = {krpc::Lz4(), krpc::Zstd()};
#endif
  krpc::Server server(std::move(server_options));
  server.AddService(std::make_shared<krpc::probe::ProbeService>(), options);
  server.AddService(std::make_shared<krpc::probe::StreamsService>(), options);
  krpc::AddReflectionService(server);
  krpc::AddHealthService(server);
#ifdef KRPC_HAS_HTTP
  if (speaks_http) krpc::AddHttp(server);
#endif
  krpc::Status started = socket_fd ? server.BindToSocket(*socket_fd) : server.Bind({"127.0.0.1", port});
  if (started.ok()) started = server.Start();
  if (!started.ok()) {
    std::cerr << "krpc-probe-server: " << started << '\n';
    return 1;
  }
  std::shared_ptr<void> status_server;
  if (status_port) {
    const krpc::Result<uint16_t> bound = ServeStatus(server, *status_port, status_server);
    if (!bound.ok()) {
      std::cerr << "krpc-probe-server: --status_port: " << bound.status() << '\n';
      return 1;
    }
    status_port = *bound;
  }
  std::cout << "PORT " << server.port() << '\n';
  if (status_port) std::cout << "STATUS_PORT " << *status_port << '\n';
  std::cout << std::flush;

  for (int received = 0; sigwait(&signals, &received) == 0 && received == SIGHUP;) {
    std::cerr << "krpc-probe-server: reloading certificates: " << server.ReloadCertificates() << '\n';
  }
  server.Shutdown();
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  uint16_t port = 0;
  std::optional<int> socket_fd;
  std::optional<uint16_t> status_port;
  krpc::ServiceOptions options;
  bool run_inline = false;
  CLI::App app(
      "Serves probe.proto on loopback and prints 'PORT n'. SIGTERM drains it; SIGHUP reloads its certificates.");
  app.add_option("--port", port, "The port to listen on; 0 picks a free one");
  app.add_option("--socket_fd", socket_fd, "Accept on this inherited socket instead; systemd's first is 3")
      ->excludes("--port");
  app.add_option("--status_port", status_port,
                 "Also serve /metrics and /rpcz over HTTP, and print 'STATUS_PORT n'; 0 picks a free port");
  app.add_option("--threads", options.threads, "The most handlers that run at once")->check(CLI::PositiveNumber);
  app.add_option("--queue", options.max_queued_calls, "The most calls that wait")->check(CLI::NonNegativeNumber);
  app.add_flag("--inline", run_inline, "Run handlers on the I/O thread");
  bool speaks_http = false;
#ifdef KRPC_HAS_HTTP
  app.add_flag("--http", speaks_http, "Also speak gRPC and plain HTTP, on the same port");
#endif

  krpc::ServerSecurity security;
  bool self_signed = false;
  const auto requirements = krpc::internal::RequirementsByName();
  std::string encryption = "optional";
  std::string authentication;
  app.add_flag("--tls", self_signed, "Offer TLS with a self-signed certificate");
  app.add_option("--cert", security.tls.certificate_file, "Offer TLS with this certificate");
  app.add_option("--key", security.tls.key_file, "The certificate's key");
  app.add_option("--ca", security.tls.ca_file, "Authenticate clients whose certificates this authority signed");
  app.add_option("--keytab", security.keytab_file, "Offer Kerberos, as the service 'kudu'");
  app.add_flag_function(
      "--encrypt_loopback", [&security](int64_t count) { security.encrypt_loopback = count > 0; },
      "Encrypt after the TLS handshake");
  app.add_flag("--allow_unauthenticated", security.allow_unauthenticated,
               "Take a name on trust, even with --ca or --keytab");
  app.add_option("--encryption", encryption)->check(CLI::IsMember(requirements));
  app.add_option("--authentication", authentication)->check(CLI::IsMember(requirements));
  CLI11_PARSE(app, argc, argv);
  if (run_inline) options.dispatch = krpc::Dispatch::kInline;
  security.encryption = requirements.at(encryption);
  if (!authentication.empty()) security.authentication = requirements.at(authentication);
  if (!self_signed && security.tls.certificate_file.empty()) {
    if (security.encryption == krpc::Requirement::kRequired)
      throw std::invalid_argument("--encryption=required needs --tls or --cert");
    security.encryption = krpc::Requirement::kDisabled;
  }

  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  return Serve(port, socket_fd, status_port, security, options, speaks_http);
} catch (const std::exception& error) {
  std::cerr << "krpc-probe-server: " << error.what() << '\n';
  return 1;
}
