#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "client/lane.h"
#include "client_exchange.h"
#include "http2.h"
#include "io/blocking_pool.h"
#include "link.h"
#include "mailbox.h"
#include "security/policy.h"

namespace krpc::http {

// A lane of gRPC. Its loop does all the reading and writing.
class ClientConnection final : public internal::Lane, private Mailbox {
 public:
  using Done = std::function<void(Result<std::shared_ptr<Lane>>)>;

  // A Dialer.
  static std::shared_ptr<void> Dial(internal::Dialed dialed, Done done);

  ClientConnection(internal::Dialed& dialed, const Terms& terms, Done done);

 private:
  friend class ClientExchange;

  // Lane.
  void StartReading() override {}
  Result<internal::OutboundFrame> Encode(int32_t call_id, const internal::OutboundRequest& request) override;
  internal::Ticket EnqueueLocked(internal::OutboundFrame&& frame, internal::CallControl& /*call*/,
                                 internal::WakeBatch& /*wake*/) override {
    return Post(std::move(frame));
  }
  void SendQueued(bool /*is_blocking*/, bool /*is_alone*/, bool /*loop_writes*/) override { Ring(); }
  size_t unsent_bytes() const override { return unsent_packet_bytes(); }
  bool HasServerGoneLocked() override { return false; }  // The loop is always reading.
  // gRPC's servers close a connection that pings them often, so none is sent.
  bool HasHeardFromServer() override { return true; }
  void SendPing() override {}
  bool Withdraw(const Entry& entry, bool is_cancelled) override;
  void TearDown() override;

  // Mailbox.
  std::shared_ptr<const void> Share() override { return shared_from_this(); }
  void OnMail() override;

  Status BeginHandshake(bool is_local);
  Status Connect(const internal::ClientPolicy& policy);

  // All work on the loop is a turn: `step`, and then the sending that follows from it.
  void Turn(const std::function<Status()>& step);
  Status Read(bool* got_bytes = nullptr);
  Status Flush();
  void Open(Parcel& parcel);
  void OnLost(const Status& cause);
  void RetireIfLeaving();
  std::optional<Entry> TakeCall(int32_t call_id, internal::WakeBatch& wake);

  // For the exchanges.
  std::shared_ptr<StreamCarrier> ShareCarrier() { return {shared_from_this(), static_cast<StreamCarrier*>(this)}; }
  void EndCall(int32_t call_id, internal::Outcome&& outcome);
  // For a call that the server has not taken. It goes on another connection if this one is leaving, as a proxy's does
  // after so many calls. Among several servers, it fails instead, and so goes to another.
  bool MayMoveCall(int32_t call_id);
  void MoveCall(internal::Block&& block, Streaming streaming);
  void NoteMaybeOver(int32_t call_id) { maybe_over_.push_back(call_id); }

  const std::shared_ptr<internal::BufferPool> buffers_;
  // Fixed before the first call.
  std::string common_fields_;
  bool has_token_ = false;

  // On the loop.
  Link link_;
  std::unordered_map<int32_t, std::unique_ptr<ClientExchange>> exchanges_;
  std::vector<int32_t> maybe_over_;
  Http2 http_;
  std::optional<int32_t> first_call_id_;
  bool is_retired_ = false;
  Done done_;  // Until the handshake has ended.
  internal::LoopTimer handshake_timer_;
  internal::BlockingPool::Interest getting_token_;
};

}  // namespace krpc::http
