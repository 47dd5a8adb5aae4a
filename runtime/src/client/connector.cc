#include "client/connector.h"

#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "net/socket_address.h"

namespace krpc::internal {

void Connector::Start(const Address& address) {
  if (HasHostName(address)) return Resolve(address);
  addresses_ = {address};
  TryNextAddress();
}

void Connector::Resolve(const Address& name) {
  auto deliver = [loop = loop_, weak = weak_from_this()](Result<std::vector<Address>> addresses) {
    loop->Post([weak, addresses = std::move(addresses)] {
      if (const std::shared_ptr<Connector> self = weak.lock()) self->OnResolved(addresses);
    });
  };
  query_ = std::make_shared<const ResolverPool::Query>(ResolverPool::Query{name, std::move(deliver)});
  if (const Status submitted = client_.resolvers().Submit(query_); !submitted.ok()) return Finish(submitted);
  const Duration timeout = client_.options().connect_timeout;
  resolve_timer_.Set(After(loop_->Now(), timeout), [this, timeout] {
    Finish(Status::TimedOut("resolving the name took over " + DurationText(timeout)));
  });
}

void Connector::OnResolved(const Result<std::vector<Address>>& addresses) {
  if (!done_) return;
  resolve_timer_.Cancel();
  if (!addresses.ok()) return Finish(addresses.status());
  if (addresses->empty()) return Finish(Status::NetworkError("the name has no addresses"));
  resolved_ = true;
  addresses_ = *addresses;
  TryNextAddress();
}

void Connector::TryNextAddress() {
  while (addresses_tried_ < addresses_.size()) {
    Result<Socket> socket = Socket::Connect(addresses_[addresses_tried_++]);
    if (!socket.ok()) {
      NoteFailure(socket.status());
      continue;
    }
    socket_ = std::move(*socket);
    socket_.ConfigureTcp(client_.options().tcp_keepalive);
    handshake_.emplace(*loop_, socket_, negotiation_.emplace(client_.options().user), client_.options().connect_timeout,
                       [this](Result<std::string> surplus) { OnHandshake(std::move(surplus)); });
    return;
  }
  Finish(failure_);
}

void Connector::OnHandshake(Result<std::string> surplus) {
  handshake_.reset();
  if (surplus.ok()) {
    const bool checks_features = negotiation_ && negotiation_->server_checks_features();
    return Finish(Established{std::move(socket_), std::move(*surplus), checks_features});
  }
  NoteFailure(surplus.status());
  TryNextAddress();
}

// A server's own refusal says more than another address's silence, so it is the one that is reported.
void Connector::NoteFailure(const Status& cause) {
  if (!failure_.ok() && !failure_.IsNetworkError()) return;
  failure_ = resolved_ ? cause.Prepend("at " + addresses_[addresses_tried_ - 1].ToString()) : cause;
}

void Connector::Finish(Result<Established> outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

}  // namespace krpc::internal
