#pragma once

#include <krpc/authorizer.h>
#include <krpc/client.h>
#include <krpc/control/node_options.h>
#include <krpc/control/plan.h>
#include <krpc/control/query.h>
#include <krpc/control/shutdown.h>
#include <krpc/result.h>
#include <krpc/server.h>
#include <krpc/unique_id.h>

#include <atomic>
#include <memory>
#include <optional>

namespace krpc::control {
namespace internal {
class NodeCore;
class RpcTransport;
}  // namespace internal

// A process's part in running queries: as an executor, a coordinator or both. Any thread may call any method, and none
// blocks. Your callbacks run on the client's I/O threads, one at a time, and never inside a call to this library.
// An exception that leaves one is logged.
class Node {
 public:
  // Fails on a mistake in `options`. `client` must outlast the node.
  static Result<std::unique_ptr<Node>> Create(Client& client, NodeOptions options);

  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // Fails the queries of both roles, and tells their instances to stop. Unless it is called on an I/O thread, it
  // returns after the last callback. So hold no lock that a callback takes.
  ~Node();

  UniqueId id() const;

  // Starts all hosts in parallel. If it fails, nothing was sent and no callback runs.
  Result<Query> StartQuery(QueryPlan plan, QueryCallbacks callbacks = {});

  // Gives a token that holds up a drain while a copy of it lives, or ServiceUnavailable once a drain has begun. Keep it
  // for as long as you serve a client's query, from before admission until the last row is fetched.
  Result<std::shared_ptr<void>> AcceptRequest();

  // Gives up on the node with this id now, instead of when its lease ends.
  void PeerDied(const UniqueId& node_id);

  // Begins a drain, which cannot be undone. A repeat says how it stands, and can only bring the deadline closer.
  // `timeout` replaces DrainOptions::timeout.
  DrainStatus Drain(std::optional<TimeLimit> timeout = {});

  NodeStats GetStats() const;

 private:
  friend void AddControlService(Server& server, Node& node, const Authorizer& authorizer);
  Node(Client& client, NodeOptions options);

  // It is a coordinator that no executor could report to.
  std::atomic<bool> lacks_service_;
  std::shared_ptr<internal::RpcTransport> transport_;
  std::shared_ptr<internal::NodeCore> core_;
};

// Serves ControlService for `node`, with a queue of its own. Both roles need it. Call it before Server::Start.
// Either may be destroyed first. With no `authorizer`, only the server's own identity may call.
void AddControlService(Server& server, Node& node, const Authorizer& authorizer = {});

}  // namespace krpc::control
