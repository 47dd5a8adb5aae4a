#include "client/connector.h"

#include <utility>

#include "base/time.h"
#include "client/peer.h"
#include "io/subnets.h"

namespace krpc::internal {
namespace {

// A lane that is closed gives up its descriptor on its own loop.
constexpr Duration kTimeToFreeDescriptors = std::chrono::milliseconds(10);

}  // namespace

Connector::Connector(std::shared_ptr<Peer> peer, std::shared_ptr<EventLoop> loop, Done done)
    : peer_(std::move(peer)),
      client_(peer_->client()),
      loop_(std::move(loop)),
      done_(std::move(done)),
      retry_timer_(*loop_),
      permit_(client_.handshake_limit(), loop_) {}

void Connector::Start() {
  if (permit_.Acquire([this] { Connect(); })) Connect();
}

void Connector::Connect() {
  const Dialer dial = client_.dialer(peer_->address().scheme());
  if (dial == nullptr) return Finish(Status::NotSupported("to call gRPC, link krpc::http and call AddHttp(client)"));
  const Address& address = peer_->endpoint();
  Result<Socket> socket = Socket::Connect(address);
  if (client_.OnNewSocket(socket) && !socket.ok() && !std::exchange(has_waited_for_descriptor_, true)) {
    return retry_timer_.Set(kTimeToFreeDescriptors, [this] { Connect(); });
  }
  if (!socket.ok()) return Finish(socket.status());
  socket->ConfigureTcp(WholeSeconds(client_.options().tcp_keepalive));
  socket->LimitUnacknowledgedTime(WholeSeconds(client_.options().tcp_keepalive));
  const bool is_local = IsWithinOneMachine(socket->LocalAddress(), address);
  if (is_local) socket->StopPacing();
  handshake_ = dial({peer_, loop_, std::move(*socket), is_local, permit_},
                    [this](const Result<std::shared_ptr<Lane>>& lane) { Finish(lane); });
}

void Connector::Finish(const Result<std::shared_ptr<Lane>>& outcome) { std::exchange(done_, nullptr)(outcome); }

}  // namespace krpc::internal
