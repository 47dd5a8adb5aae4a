#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include "client/connector.h"
#include "client/peer.h"
#include "client/pending_calls.h"

namespace krpc::internal {

// Opens one lane, and holds the calls that wait for it. They are not yet bound to a wire, so if it fails or is slow,
// they can go on another of the peer's lanes instead. Any thread may call it.
class LaneOpener final : public PendingCalls {
 public:
  // Connects after `pause`. Fails if the client is misconfigured or has shut down.
  static Result<std::shared_ptr<LaneOpener>> Start(const std::shared_ptr<Peer>& peer, Traffic traffic, Duration pause);
  LaneOpener(std::shared_ptr<Peer> peer, std::shared_ptr<EventLoop> loop, Traffic traffic);

  Traffic traffic() const { return traffic_; }
  bool has_held_calls() const { return has_held_calls_; }

  // As Transport::Start. False, with the call untouched, if this has passed its calls on.
  bool Hold(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request);

  std::optional<ClientStats::Connection> Describe() override;

  using PendingCalls::SealIfEmpty;

 private:
  using Requests = std::map<uint64_t, StoredRequest>;

  // On the loop.
  void Connect();
  void WatchForSlowness(TimePoint began, TimePoint really_began);
  void OnConnected(const Result<std::shared_ptr<Lane>>& lane);
  void OnFailed(const Status& cause);
  void PassCallsTo(const std::shared_ptr<Lane>& lane, bool is_new);
  // Runs `step`. If it throws, the calls fail, so that later ones are not left waiting here.
  void Guarded(const auto& step);

  bool Withdraw(const Entry& entry, bool is_cancelled) override;
  void OnClosed() override { peer_->NoteClosed(*this); }
  void TearDown() override;

  const std::shared_ptr<Peer> peer_;
  const Traffic traffic_;
  std::atomic<bool> has_held_calls_ = false;
  std::atomic<bool> is_connecting_ = true;     // After that it only passes its calls on, and is no connection.
  Requests requests_ KRPC_GUARDED_BY(mutex_);  // By id, and so in order.
  size_t bytes_ KRPC_GUARDED_BY(mutex_) = 0;

  // On the loop.
  PacingTimer timer_;
  std::optional<Connector> connector_;
};

}  // namespace krpc::internal
