#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/io_threads.h>
#include <krpc/resolver.h>
#include <krpc/result.h>
#include <krpc/testing/rule.h>

#include <cstddef>
#include <memory>
#include <string>

namespace krpc::testing {

struct NetworkOptions {
  // What delays and io_threads() follow. Null means std::chrono::steady_clock.
  std::shared_ptr<Clock> clock{};

  // One direction of a connection is not read while this much waits in it: behind a fault of its link, or as delayed
  // calls. Nothing is lost; the sender waits.
  size_t max_held_bytes = size_t{4} << 20;
};

// Joins real clients and servers in one process, by name, and injects faults between them. A node is just a name: the
// host in "name:port". Any thread may call any method.
class KRPC_EXPORT Network {
 public:
  explicit Network(NetworkOptions options = {});
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  // Closes every connection. Clients and servers may outlive it.
  ~Network();

  // The first failure of the network itself, such as running out of descriptors. Callers saw it as a NetworkError.
  // Or NotSupported, if a fault of calls might have applied to a connection that is encrypted.
  Status status() const;

  // Threads on the network's clock, for all nodes to share.
  const std::shared_ptr<IoThreads>& io_threads() const { return io_threads_; }

  // What a server must bind to be reached at `name`, which is "node:port". It is the same each time, so a server that
  // has shut down can be replaced. Calling that address directly, as with Server::address(), goes around the network.
  Result<Address> ListenAddress(const Address& name);

  // For the ClientOptions of `node`. It knows only the names given to ListenAddress.
  std::shared_ptr<Resolver> ResolverFor(std::string node);

  // Faults of single calls. A request or reply meets only the oldest rule that applies to it. These cannot see into an
  // encrypted connection: its calls pass, and status() then fails, so that a test does not pass for lack of its fault.
  // For a stream, all that goes one way is one request or reply: all of it is dropped or delayed, and a cut counts
  // its bytes from the first.

  // The request or reply vanishes, and the connection carries on.
  Rule DropRequests(Calls calls);
  Rule DropReplies(Calls calls);

  // The request or reply waits while later ones pass it. kNoTimeout holds it until the rule is removed.
  Rule DelayRequests(Calls calls, TimeLimit delay);
  Rule DelayReplies(Calls calls, TimeLimit delay);

  // The first `after_bytes` of its frame arrive, or all if it has no more, and then the connection breaks.
  Rule CutRequests(Calls calls, size_t after_bytes);
  Rule CutReplies(Calls calls, size_t after_bytes);

  // Faults of links. They apply to all bytes that go `from` one side `to` the other, whichever side connected.

  // Nothing crosses, not even the end of a connection. As with TCP, what was sent arrives when the rule is removed.
  Rule Partition(Nodes one_side, Nodes other_side = {});
  Rule PartitionOneWay(Nodes from, Nodes to);

  // Bytes arrive late, and in order. The delays of several rules add up.
  Rule DelayBytes(Nodes from, Nodes to, TimeLimit delay);

  // Breaks one connection: the first that has carried `after_bytes` since this call, when it has another to carry.
  Rule CutBytes(Nodes from, Nodes to, size_t after_bytes);

  // Breaks the connections between the two sides before it returns, and says how many. New ones may be opened.
  size_t Disconnect(const Nodes& one_side, const Nodes& other_side = {});

  // Removes every rule.
  void Heal();

 private:
  Rule Add(internal::RuleState rule);

  std::shared_ptr<IoThreads> io_threads_;
  std::shared_ptr<internal::Relay> relay_;
};

}  // namespace krpc::testing
