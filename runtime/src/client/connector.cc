#include "client/connector.h"

#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "client/peer.h"
#include "io/socket_address.h"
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
      resolve_timer_(*loop_),
      retry_timer_(*loop_),
      permit_(client_.handshake_limit(), loop_) {}

void Connector::Start(const Address& address) {
  if (!HasHostName(address)) return OnResolved(std::vector{address});
  using Addresses = Result<std::vector<Address>>;
  resolving_ = client_.resolver_pool().Run<Addresses>(
      loop_, [resolver = client_.options().resolver, address] { return resolver->Resolve(address); },
      [this](const Addresses& addresses) { OnResolved(addresses); }, address.host());
  const Duration timeout = client_.options().connect_timeout;
  resolve_timer_.Set(After(loop_->Now(), timeout), [this, timeout] {
    OnResolved(Status::TimedOut("resolving the name took over " + DurationText(timeout)));
  });
}

void Connector::OnResolved(const Result<std::vector<Address>>& addresses) {
  resolving_ = nullptr;
  resolve_timer_.Cancel();
  if (!addresses.ok()) return Finish(addresses.status());
  if (addresses->empty()) return Finish(Status::NetworkError("the name has no addresses"));
  addresses_ = *addresses;
  if (permit_.Acquire([this] { TryNextAddress(); })) TryNextAddress();
}

void Connector::TryNextAddress() {
  while (addresses_tried_ < addresses_.size()) {
    const Address& address = addresses_[addresses_tried_++];
    Result<Socket> socket = Socket::Connect(address);
    if (client_.OnNewSocket(socket) && !socket.ok() && !std::exchange(has_waited_for_descriptor_, true)) {
      --addresses_tried_;
      return retry_timer_.Set(kTimeToFreeDescriptors, [this] { TryNextAddress(); });
    }
    if (!socket.ok()) {
      NoteFailure(socket.status());
      continue;
    }
    socket->ConfigureTcp(WholeSeconds(client_.options().tcp_keepalive));
    socket->LimitUnacknowledgedTime(WholeSeconds(client_.options().tcp_keepalive));
    const bool is_local = IsWithinOneMachine(socket->LocalAddress(), address);
    if (is_local) socket->StopPacing();
    handshake_ = client_.dialer()({peer_, loop_, address, std::move(*socket), is_local, permit_},
                                  [this](const Result<std::shared_ptr<Lane>>& lane) {
                                    if (lane.ok()) return Finish(lane);
                                    NoteFailure(lane.status());
                                    TryNextAddress();
                                  });
    return;
  }
  Finish(Status(failure_));
}

// A server's own refusal says more than another address's silence, so it is the one that is reported.
void Connector::NoteFailure(const Status& cause) {
  if (!failure_.ok() && !failure_.IsNetworkError()) return;
  const Address& tried = addresses_[addresses_tried_ - 1];
  failure_ = tried == peer_->address() ? cause : cause.Prepend("at " + tried.ToString());
}

void Connector::Finish(const Result<std::shared_ptr<Lane>>& outcome) { std::exchange(done_, nullptr)(outcome); }

}  // namespace krpc::internal
