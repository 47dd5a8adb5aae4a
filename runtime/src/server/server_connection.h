#pragma once

#include <krpc/remote_user.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_set>
#include <vector>

#include "connection/connection.h"
#include "connection/handshake.h"
#include "negotiation/server_negotiation.h"
#include "server/hosted_method.h"

namespace krpc::internal {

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
  const Address& remote_address() const { return remote_address_; }
  const Address& local_address() const { return local_address_; }

  // `loop_writes` lets the frame wait to be written with others.
  void Answer(int32_t call_id, OutboundFrame frame, bool loop_writes);

  // While the caller is not reading its answers, keeps `call` from making another, and submits it again afterwards.
  bool ParkIfBacklogged(InboundCall* call);

 private:
  struct Opening {
    std::shared_ptr<const Socket> socket;
    ServerNegotiation negotiation;
    std::optional<Handshake> handshake;
  };

  std::shared_ptr<ServerConnection> Self() { return std::static_pointer_cast<ServerConnection>(shared_from_this()); }

  void OnHandshake(const Result<std::string>& surplus);
  void Close();
  void CloseFor(const Status& cause);

  void OnReadable() override;
  Status Parse(std::string_view input);
  Status OnRequest(const wire::RequestHeader& header, Payload payload, TimePoint now);
  Status OnBudgetSpent(const wire::RequestHeader& header);
  // Notes the call as unanswered, and gives how many there now are.
  Result<size_t> OpenCall(const wire::RequestHeader& header);
  void Refuse(int32_t call_id, const std::string& error_body);

  // Back-pressure.
  bool backlogged() const;
  void OnFlushed() override;
  void OnBacklogShrunk();
  std::vector<InboundCall*> TakeParked();

  const std::shared_ptr<ServerCore> server_;
  RemoteUser user_;
  Address remote_address_;
  Address local_address_;

  // On the loop.
  std::unique_ptr<Opening> opening_;
  FrameReader<wire::RequestHeader> frames_;
  bool closing_ = false;

  // Whether the loop wants to hear when the backlog has shrunk.
  std::atomic<bool> awaiting_flush_ = false;

  std::mutex mutex_;  // Guards what follows. `closed_` is also read without it.
  std::atomic<bool> closed_ = false;
  std::unordered_set<int32_t> unanswered_;
  std::vector<InboundCall*> parked_;
};

}  // namespace krpc::internal
