#pragma once

#include <krpc/export.h>
#include <krpc/remote_user.h>
#include <krpc/stats.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "base/mutex.h"
#include "base/recycling.h"
#include "call/head.h"
#include "call/responder.h"
#include "call/stream.h"
#include "io/socket.h"
#include "server/credential_expiry.h"
#include "server/parked_calls.h"
#include "server/request_room.h"
#include "server/sweep_timer.h"

namespace krpc::internal {

class ServerCore;
class ServerStream;
class Session;

// What a wire gets to open a session with.
struct Accepted {
  std::shared_ptr<ServerCore> server;
  std::shared_ptr<EventLoop> loop;
  Socket socket;
};

// Makes a wire's session, which does nothing until Start.
using Acceptor = std::shared_ptr<Session> (*)(Accepted accepted);

// One connection that a server has accepted, and its calls. This is the part that is the same on every wire, and each
// wire derives its connection from it. Any thread may call the public methods.
class KRPC_EXPORT Session : public Responder, public std::enable_shared_from_this<Session> {
 public:
  // Leaves the work to the loop.
  virtual void Start() = 0;

  ServerCore& server() const { return *server_; }
  const std::shared_ptr<EventLoop>& loop() const { return loop_; }
  TimePoint opened() const { return opened_; }
  const Address& remote_address() const { return remote_address_; }
  const Address& local_address() const { return *local_address_; }
  // The connection's share of the server's memory budget.
  const std::shared_ptr<BufferPool>& budget() const { return budget_; }

  // Fixed before the first call.
  const RemoteUser& user() const { return user_; }
  bool encrypted() const { return encrypted_; }
  RpcErrorCode stopping_code() const { return stopping_code_; }
  uint64_t caller_id() const { return room_->caller_id(); }

  // On the loop.
  virtual StreamCarrier& stream_carrier() = 0;
  const StreamHome& stream_home();
  // The caller has given the call up, or its stream has failed.
  void Cancel(int32_t call_id);

  // `call` is null for a refusal that never became one.
  void Send(int32_t call_id, const InboundCall* call, OutboundFrame&& frame, bool more_follow);
  // For a call whose answer cannot be made. The connection closes, so that its caller does not wait for one.
  void Abort(int32_t call_id, const InboundCall* call);

  // For when a handler has returned without answering, or a caller has gone.
  void WatchForAbandonedCalls() { abandon_timer_.Request(*this); }

  // While the caller is not reading its answers, keeps `call` from making another, and submits it again afterwards.
  bool ParkIfBacklogged(InboundCall* call);
  // For a call that was parked, and has been refused since.
  void NoteRefused(InboundCall* call);

  // To make room for a newcomer. True if it has been idle for a while, and is now going to close.
  bool EvictIfIdle(TimePoint now);

  ServerStats::Connection Describe();
  // The call cannot end while `visit` runs.
  void ForEachCall(const std::function<void(const InboundCall&)>& visit);

 protected:
  // What a wire's handshake has shown.
  struct Identity {
    RemoteUser user{};
    bool encrypted = false;
    uint64_t caller_id = 0;  // 0 if the peer gave none.
    // What its calls are refused with during a drain.
    RpcErrorCode stopping_code = RpcErrorCode::kServerShuttingDown;
    Duration lifetime = kNoTimeout;  // Of the credentials.
    bool knows_lifetime = false;     // If so, the peer moves to a new connection by itself.
    CredentialExpiry::Recheck recheck{};
  };

  // It sets the socket's options.
  explicit Session(const Accepted& accepted);

  // For the wire, on the loop.

  void Open(Identity identity);
  // The peer has been heard from.
  void NoteActivity(TimePoint now) { last_active_.store(now, std::memory_order_relaxed); }

  // For a request of which only the head has come. See RequestRoom.
  RequestRoom& room() { return *room_; }

  // Each fails if the peer has reused the id of a call that is unanswered, and the wire must then close.
  Status Dispatch(int32_t call_id, const RequestHead& head, Payload&& payload, TimePoint now, bool more_follow);
  Status Refuse(int32_t call_id, const RequestHead& head, size_t request_bytes, const Error& error);

  // Null if the call has been answered, or is no stream.
  std::shared_ptr<ServerStream> FindStream(int32_t call_id);
  // Whether a stream may bring in a frame of `bytes`, of which `counted` are in memory already. It is never made to
  // wait, as that would hold up the other streams.
  Status CheckRoomForStream(size_t bytes, size_t counted) const;

  // If so, whatever the peer still awaits an answer to has not run.
  bool HasAnsweredAll();

  // Whether the peer has left so much unread that it should be given no more. Any thread may call it.
  bool backlogged() const;
  void OnBacklogShrunk();

  // Before the socket closes, so that no queued call begins after its caller has seen that. It may be repeated.
  void OnClosed();
  bool closed() const { return closed_; }

 private:
  void EraseLocked(int32_t call_id, const InboundCall* call) KRPC_REQUIRES(mutex_);
  bool IsIdle() const;
  void WatchForIdleness();
  void Dismiss();
  // Gives the time at which to look again.
  TimePoint SweepAbandonedCalls();

  const std::shared_ptr<ServerCore> server_;
  const std::shared_ptr<EventLoop> loop_;
  const TimePoint opened_;
  const Address remote_address_;
  const std::shared_ptr<const Address> local_address_;
  const std::shared_ptr<BufferPool> budget_;

  // The first announces the others.
  std::atomic<bool> is_open_ = false;
  bool encrypted_ = false;
  RpcErrorCode stopping_code_ = RpcErrorCode::kServerShuttingDown;
  RemoteUser user_;
  std::optional<RequestRoom> room_;

  std::atomic<TimePoint> last_active_;
  std::atomic<bool> is_leaving_ = false;
  SweepTimer abandon_timer_;

  // On the loop.
  HostedMethod* last_method_ = nullptr;
  std::unique_ptr<const StreamHome> stream_home_;
  std::unique_ptr<CredentialExpiry> expiry_;  // Null if the credentials last for ever.
  LoopTimer idle_timer_;

  Mutex mutex_;
  // They change under the lock, and are read without it.
  std::atomic<bool> closed_ = false;
  std::atomic<size_t> unanswered_count_ = 0;
  // A call is alive while it is here.
  std::unordered_map<int32_t, InboundCall*, std::hash<int32_t>, std::equal_to<>,
                     Recycling<std::pair<const int32_t, InboundCall*>>>
      unanswered_ KRPC_GUARDED_BY(mutex_);
  ParkedCalls parking_;
  uint64_t calls_accepted_ KRPC_GUARDED_BY(mutex_) = 0;
  uint64_t calls_answered_ KRPC_GUARDED_BY(mutex_) = 0;
};

}  // namespace krpc::internal
