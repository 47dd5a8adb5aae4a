#include "client/connector.h"

#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "net/socket_address.h"

namespace krpc::internal {

void Connector::Start() {
  const Address& address = peer_.address();
  if (!HasHostName(address)) return OnResolved(std::vector{address});
  using Addresses = Result<std::vector<Address>>;
  resolving_ = client_.resolver_pool().Run<Addresses>(
      peer_.loop(), [resolver = client_.options().resolver, address] { return resolver->Resolve(address); },
      [this](const Addresses& addresses) { OnResolved(addresses); });
  const Duration timeout = client_.options().connect_timeout;
  resolve_timer_.Set(After(peer_.loop()->Now(), timeout), [this, timeout] {
    OnResolved(Status::TimedOut("resolving the name took over " + DurationText(timeout)));
  });
}

void Connector::OnResolved(const Result<std::vector<Address>>& addresses) {
  resolving_ = nullptr;
  resolve_timer_.Cancel();
  if (!addresses.ok()) return Finish(addresses.status());
  if (addresses->empty()) return Finish(Status::NetworkError("the name has no addresses"));
  addresses_ = *addresses;
  TryNextAddress();
}

void Connector::TryNextAddress() {
  while (addresses_tried_ < addresses_.size()) {
    const Address& address = addresses_[addresses_tried_++];
    Result<Socket> socket = Socket::Connect(address);
    if (!socket.ok()) {
      NoteFailure(socket.status());
      continue;
    }
    socket->ConfigureTcp(WholeSeconds(client_.options().tcp_keepalive));
    socket->LimitUnacknowledgedTime(WholeSeconds(client_.options().tcp_keepalive));
    const bool is_local = IsWithinOneMachine(socket->LocalAddress(), address);
    if (is_local) socket->StopPacing();
    const auto negotiation = std::make_shared<ClientNegotiation>(client_.policy(), peer_.server_name(), is_local);
    handshake_.emplace(peer_.loop(), client_.authentication_pool(), std::move(*socket), negotiation,
                       client_.options().connect_timeout, [this, negotiation](Result<Handshake::Established> outcome) {
                         if (outcome.ok()) {
                           const wire::Terms& terms = negotiation->terms();
                           return Finish(Established{std::move(*outcome),
                                                     negotiation->server_features(),
                                                     {terms.server_id(), terms.server_micros()},
                                                     negotiation->lifetime()});
                         }
                         NoteFailure(outcome.status());
                         TryNextAddress();
                       });
    return;
  }
  Finish(failure_);
}

// A server's own refusal says more than another address's silence, so it is the one that is reported.
void Connector::NoteFailure(const Status& cause) {
  if (!failure_.ok() && !failure_.IsNetworkError()) return;
  const Address& tried = addresses_[addresses_tried_ - 1];
  failure_ = tried == peer_.address() ? cause : cause.Prepend("at " + tried.ToString());
}

void Connector::Finish(Result<Established> outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

}  // namespace krpc::internal
