// Draining a node, so that its process can exit without failing a query.
#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/fwd.h>
#include <krpc/result.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>

namespace krpc::control {

// The functions run at most once, on an I/O thread, and must not block.
struct DrainOptions {
  // Tells the schedulers that the node is leaving. Call `on_acknowledged`, from any thread, once none of them will
  // send it more work.
  std::function<void(std::function<void()> on_acknowledged)> announce{};

  // Without `announce`, the schedulers are taken to know after this long.
  TimeLimit grace_period = std::chrono::seconds(120);

  // How long a drain may take, unless Node::Drain is given a time. Queries are cancelled before the deadline, so that
  // they have time to stop: a fifth of the drain's time before it, and at most 60 s.
  TimeLimit timeout = std::chrono::hours(1);

  // Runs when the schedulers know and the node holds nothing, or at the deadline. The library itself never exits.
  std::function<void()> on_may_exit{};
};

struct DrainStatus {
  // The schedulers have acknowledged, or the grace period is over.
  bool acknowledged = false;
  bool may_exit = false;
  Duration deadline_remaining{};

  // What the drain waits for; see NodeStats.
  size_t executing_queries = 0;
  size_t coordinated_queries = 0;
  size_t client_requests = 0;
};

// Calls Node::Drain on the node at `address`. It blocks for at most 10 s, so any thread but an I/O thread may call it.
Result<DrainStatus> RemoteShutdown(Client& client, const Address& address, std::optional<TimeLimit> timeout = {});

}  // namespace krpc::control
