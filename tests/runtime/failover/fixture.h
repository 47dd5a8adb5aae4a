#pragma once

#include <gmock/gmock.h>
#include <krpc/stats.h>
#include <krpc/testing/network.h>

#include <array>
#include <map>
#include <string>

#include "support/fixture.h"

namespace krpc::test {

// The servers "a", "b" and "c" on a test network. Unless it is told otherwise, each answers with its name.
class FailoverTest : public RpcTest {
 protected:
  using State = ClientStats::Destination::State;
  using Counts = std::map<std::string, int>;

  struct Node {
    std::shared_ptr<ScriptedService> service = std::make_shared<ScriptedService>();
    std::unique_ptr<Server> server;
  };

  void TearDown() override {
    for (auto& [name, node] : nodes_) node.service->gate.Open();
    client_ = nullptr;
    nodes_.clear();
  }

  static Address At(const std::string& name) { return {name, 1}; }

  void StartAll() {
    network_.emplace(krpc::testing::NetworkOptions{.clock = clock_});
    if (client_options_.resolver == nullptr) client_options_.resolver = network_->ResolverFor("client");
    for (const char* name : {"a", "b", "c"}) StartNode(name);
    StartClient("a:1,b:1,c:1");
  }

  // It takes connections, and refuses calls until it is started.
  Server& BindNode(const std::string& name) {
    Node& node = nodes_[name];
    node.server = nullptr;
    service_ = node.service;
    node.server = NewServer();
    Serve(name);
    EXPECT_TRUE(Succeeded(node.server->Bind(*network_->ListenAddress(At(name)))));
    return *node.server;
  }

  void StartNode(const std::string& name) { EXPECT_TRUE(Succeeded(BindNode(name).Start())); }

  void Serve(const std::string& name) {
    nodes_[name].service->SetHandler([name](const Request* /*request*/, Response* response, RpcContext* context) {
      response->set_text(name);
      context->RespondSuccess();
    });
  }

  void Answer(const std::string& name, const std::function<void(RpcContext*)>& answer) {
    nodes_[name].service->SetHandler([answer](const Request*, Response*, RpcContext* context) { answer(context); });
  }

  void Refuse(const std::string& name, RpcErrorCode code) {
    Answer(name, [code](RpcContext* context) { context->RespondRpcFailure(code, Status::ServiceUnavailable("no")); });
  }

  void Redirect(const std::string& name, const Address& leader) {
    Answer(name, [leader](RpcContext* context) { context->RespondRedirect(leader); });
  }

  void HoldCalls(const std::string& name) {
    Answer(name, [this](RpcContext* context) { held_.Push(context->TakeHandle()); });
  }

  int RunsAt(const std::string& name) { return nodes_[name].service->runs; }

  std::string Ask(const CallOptions& options = {}) { return TextOf(proxy_->Run(Text(), options)); }

  Counts AskOften(int times) {
    Counts counts;
    for (int i = 0; i < times; ++i) ++counts[Ask()];
    return counts;
  }

  ClientStats::Destination StatsOf(const Address& address) {
    for (const ClientStats::Destination& it : client_->GetStats().destinations) {
      if (it.address == address) return it;
    }
    return {};
  }

  void WaitForState(const std::string& name, State state) {
    WaitUntil(name + " is " + std::string(ToString(state)), [&] { return StatsOf(At(name)).state == state; });
  }

  // Moves the clock in steps until the call has ended.
  Reply Finish(Call call, Duration step = 10ms) {
    const auto replies = std::make_shared<Mailbox<Reply>>();
    call.Then([replies](Reply reply) { replies->Push(std::move(reply)); });
    WaitUntil("the call ends", [&] {
      Settle(*client_->io_threads());  // Or the clock would run on while a thread is late to begin an attempt.
      if (client_->GetStats().calls_in_flight == 0) clock_->Advance(step);
      return replies->size() > 0;
    });
    return replies->Pop();
  }

  std::optional<krpc::testing::Network> network_;
  std::map<std::string, Node> nodes_;
  Mailbox<CallHandle> held_;
};

}  // namespace krpc::test
