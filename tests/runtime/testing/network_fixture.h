#pragma once

#include <krpc/testing/network.h>

#include <memory>
#include <string>

#include "support/fixture.h"

namespace krpc::test {

using krpc::testing::Network;
using krpc::testing::Rule;

// A service, a server at "name:1" and a client.
class Node {
 public:
  Node(Network& network, std::string name, Requirement encryption = Requirement::kOptional);

  void StartServer();
  void StopServer() { server_ = nullptr; }

  TestServiceProxy To(const std::string& node) { return {client_, Address(node, 1)}; }
  ScriptedService& service() { return *service_; }

 private:
  Network& network_;
  const std::string name_;
  const Requirement encryption_;
  const std::shared_ptr<ScriptedService> service_ = std::make_shared<ScriptedService>();
  std::unique_ptr<Server> server_;
  Client client_;
};

// Three nodes on a manual clock.
class NetworkTest : public ::testing::Test {
 protected:
  static constexpr size_t kMaxHeldBytes = size_t{256} << 10;

  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>();
  Network network_{{.clock = clock_, .max_held_bytes = kMaxHeldBytes}};
  Node a_{network_, "a"};
  Node b_{network_, "b"};
  Node c_{network_, "c"};
};

}  // namespace krpc::test
