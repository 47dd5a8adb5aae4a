#include "testing/network_fixture.h"

#include <stdexcept>
#include <utility>

namespace krpc::test {

Node::Node(Network& network, std::string name, Requirement encryption)
    : network_(network),
      name_(std::move(name)),
      encryption_(encryption),
      client_({.security = {.encryption = encryption},
               .io_threads = network.io_threads(),
               .resolver = network.ResolverFor(name_)}) {
  StartServer();
}

// Handlers run inline, so a reply proves that the requests which arrived before it have run.
void Node::StartServer() {
  ServerOptions options{.io_threads = network_.io_threads()};
  options.security.encryption = encryption_;
  server_ = std::make_unique<Server>(std::move(options));
  server_->AddService(service_, {.dispatch = Dispatch::kInline});
  const Status started = server_->Start(*network_.ListenAddress({name_, 1}));
  if (!started.ok()) throw std::runtime_error(started.ToString());
}

}  // namespace krpc::test
