#pragma once

#include <krpc/call_options.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "client/brief_poll.h"
#include "client/client_core.h"
#include "client/outbound_call.h"
#include "client/retry_budget.h"
#include "framing/frame_writer.h"

namespace krpc::internal {

TimePoint DeadlineOf(const CallOptions& options, TimePoint now);

// One address on one plane, and its current connection. Proxies, calls and the connection share it.
// Any thread may call it.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  Peer(std::shared_ptr<ClientCore> client, Address address, ClientCore::PeerKey key);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  ClientCore& client() const { return *client_; }
  const Address& address() const { return address_; }
  const std::string& plane() const { return std::get<1>(key_); }
  const std::string& server_name() const { return std::get<2>(key_); }

  // The loop of all its connections and callbacks. Null if the I/O threads failed to start.
  const std::shared_ptr<EventLoop>& loop() const { return loop_; }

  // For the caller of a blocking `call`, before it sleeps. True if `found` gave true.
  bool Poll(const OutboundCall& call, const auto& found) {
    const std::optional<Duration> busy_poll = client_->loops().busy_poll();
    if (!busy_poll) return call.polls() && poll_.Try(found);
    return *busy_poll > Duration::zero() && PollUntil(std::chrono::steady_clock::now() + *busy_poll, found);
  }

  Dormitory& dormitory() { return dormitory_; }
  RetryBudget& retry_budget() { return retry_budget_; }

  // Puts `call` on its way. After a failure, nothing was sent and the call is still the starter's to finish.
  Status Send(const std::shared_ptr<OutboundCall>& call, std::string_view service, MessageRef request,
              const CallOptions& options);

 private:
  Result<std::shared_ptr<ClientConnection>> OpenConnection(TimePoint now, bool& is_new);

  const std::shared_ptr<ClientCore> client_;
  const Address address_;
  const ClientCore::PeerKey key_;
  const std::shared_ptr<EventLoop> loop_;
  BriefPoll poll_;
  Dormitory dormitory_;
  RetryBudget retry_budget_;

  std::mutex mutex_;
  std::weak_ptr<ClientConnection> connection_;
};

}  // namespace krpc::internal
