#include <krpc/reflection.h>
#include <krpc/server.h>

#include <csignal>

#include "replica.h"

int main(int argc, char** argv) {
  std::vector<krpc::Address> peers = krpc::Address(argc == 3 ? argv[2] : "").Split();
  if (peers.size() != 3 || std::erase(peers, krpc::Address(argv[1])) != 1) errx(2, "usage: store A A,B,C");
  sigset_t stop{};
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&stop, signal);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);  // Before there are threads.

  const krpc::TlsOptions tls{.certificate_file = "replica.pem", .key_file = "replica.key", .ca_file = "ca.pem"};
  krpc::Client client({.security = {.tls = tls}});
  krpc::Server server({.security = {.tls = tls}});
  // Binds first, so that a second copy leaves the file alone.
  if (const krpc::Status bound = server.Bind(argv[1]); !bound.ok()) errx(1, "%s", bound.ToString().c_str());
  server.AddService(std::make_shared<store::Replica>(client, argv[1], peers, argv[1] + std::string(".store")));
  krpc::AddReflectionService(server);
  if (const krpc::Status started = server.Start(); !started.ok()) errx(1, "%s", started.ToString().c_str());
  int signal = 0;
  sigwait(&stop, &signal);
  return server.Shutdown() ? 0 : 1;
}
