#pragma once

#include <krpc/remote_user.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/recycling.h"
#include "connection/connection.h"
#include "connection/handshake.h"
#include "negotiation/server_negotiation.h"
#include "server/credential_expiry.h"
#include "server/hosted_method.h"
#include "server/sweep_timer.h"

namespace krpc::internal {

class CallCensus;
class InboundCall;
class ServerCore;

// One connection that a server has accepted. It reads on its loop only. Any thread may call the public methods.
class ServerConnection final : public Connection {
 public:
  ServerConnection(std::shared_ptr<ServerCore> server, std::shared_ptr<EventLoop> loop);

  // Each posts its work to the loop.
  void Start(Socket socket);
  // Takes no more calls, and closes once its answers have been sent.
  void CloseWhenFlushed();
  void CloseNow();

  ServerCore& server() const { return *server_; }
  bool closed() const { return closed_; }

  // Fixed before the first call.
  const RemoteUser& user() const { return user_; }
  bool encrypted() const { return encrypted_; }
  const Address& remote_address() const { return remote_address_; }
  const Address& local_address() const { return local_address_; }
  // Kudu's Java client gives up on kServerShuttingDown, and retries kUnavailable.
  RpcErrorCode stopping_code() const {
    return client_is_ours_ ? RpcErrorCode::kServerShuttingDown : RpcErrorCode::kUnavailable;
  }

  // The connection's share of the server's memory budget.
  BufferPool& budget() const { return *budget_; }

  // `loop_writes` lets the frame wait to be written with others.
  // `call` is null for a refusal that never became one.
  void Answer(int32_t call_id, const InboundCall* call, OutboundFrame&& frame, bool loop_writes);

  // For when a handler has returned without answering, or a caller has gone.
  void WatchForAbandonedCalls() { abandon_timer_.Request(*this); }

  // While the caller is not reading its answers, keeps `call` from making another, and submits it again afterwards.
  bool ParkIfBacklogged(InboundCall* call);

  // For metrics; see server_stats.cc. A connection that its loop has yet to see has no description.
  TimePoint opened() const { return opened_; }
  std::optional<ServerStats::Connection> Describe();
  void AddCallsTo(CallCensus& census);
  std::unique_lock<std::mutex> LockCalls() { return std::unique_lock(mutex_); }

 private:
  // Each announces that more is fixed: the addresses, and then the user and the encryption.
  enum class Phase { kAccepted, kNegotiating, kOpen };

  std::shared_ptr<ServerConnection> Self() { return std::static_pointer_cast<ServerConnection>(shared_from_this()); }

  void OnHandshake(const Result<Handshake::Established>& established, const ServerNegotiation& negotiation);
  void Close();
  void CloseFor(const Status& cause);

  void OnReadable() override;
  Status Parse(std::string_view input);
  Status OnRequest(const wire::RequestHeader& header, Payload&& payload, TimePoint now, bool more_follow);
  Status OnBudgetSpent(const wire::RequestHeader& header);
  Status OnTooLarge(const wire::RequestHeader& header);
  // Fails unless `header` can begin a call. Gives how many are unanswered.
  Result<size_t> CheckNewCall(const wire::RequestHeader& header);
  void OnCancel(int32_t call_id);
  void Refuse(const wire::RequestHeader& header, const std::string& error_body);

  bool IsIdle();
  // Gives the time at which to look again.
  TimePoint SweepAbandonedCalls();

  // Back-pressure.
  bool backlogged() const;
  void OnFlushed() override;
  void OnBacklogShrunk();
  std::vector<InboundCall*> TakeParked();

  // Stalls.
  void OnWritesBlocked(bool blocked) override;
  void WatchForStall();
  void OnStallTimer();
  TimePoint StalledSince() const;

  const std::shared_ptr<ServerCore> server_;
  const TimePoint opened_;
  const std::shared_ptr<BufferPool> budget_;
  std::atomic<Phase> phase_ = Phase::kAccepted;
  RemoteUser user_;
  bool encrypted_ = false;
  bool client_is_ours_ = false;
  Address remote_address_;
  Address local_address_;

  // On the loop.
  std::unique_ptr<Handshake> handshake_;
  FrameReader<wire::RequestHeader> frames_;
  bool closing_ = false;
  TimePoint reading_stalled_since_ = kNoDeadline;
  TimePoint writing_stalled_since_ = kNoDeadline;
  LoopTimer stall_timer_;
  CredentialExpiry expiry_;

  SweepTimer abandon_timer_;

  // Whether the loop wants to hear when the backlog has shrunk.
  std::atomic<bool> awaiting_flush_ = false;

  std::mutex mutex_;  // Guards what follows. `closed_` is also read without it.
  std::atomic<bool> closed_ = false;
  // A call is alive while it is here.
  std::unordered_map<int32_t, InboundCall*, std::hash<int32_t>, std::equal_to<>,
                     Recycling<std::pair<const int32_t, InboundCall*>>>
      unanswered_;
  std::vector<InboundCall*> parked_;
  uint64_t calls_accepted_ = 0;
};

}  // namespace krpc::internal
