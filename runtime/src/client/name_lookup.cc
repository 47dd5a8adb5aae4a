#include "client/name_lookup.h"

#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "client/client_core.h"

namespace krpc::internal {
namespace {

constexpr size_t kMostAddressesOfAName = 10'000;

}  // namespace

NameLookup::NameLookup(ClientCore& client, std::shared_ptr<EventLoop> loop, Address name, std::function<void()> on_news)
    : client_(client), loop_(std::move(loop)), name_(std::move(name)), on_news_(std::move(on_news)), timer_(*loop_) {}

void NameLookup::Start() {
  if (under_way_ != nullptr) return;
  if (!listener_) {
    Resolver& resolver = *client_.options().resolver;
    const std::lock_guard lock(resolver.mutex_);
    listener_ = resolver.listeners_.emplace(name_.ToString(), [this] {
      has_changed_ = true;
      on_news_();
    });
  }
  has_changed_ = false;
  expires_at_ = kNoDeadline;
  const Duration timeout = client_.options().connect_timeout;
  timer_.Set(After(loop_->Now(), timeout),
             [this, timeout] { Finish(Status::TimedOut("resolving the name took over " + DurationText(timeout))); });
  under_way_ = client_.resolver_pool().Run<Addresses>(
      loop_, [resolver = client_.options().resolver, name = name_] { return resolver->Resolve(name); },
      [this](Addresses addresses) { Finish(std::move(addresses)); }, name_.host());
}

void NameLookup::Stop() {
  under_way_ = nullptr;
  timer_.Cancel();
  Resolver& resolver = *client_.options().resolver;
  const std::lock_guard lock(resolver.mutex_);
  if (listener_) resolver.listeners_.erase(*listener_);
  listener_.reset();
}

void NameLookup::Finish(Addresses addresses) {
  under_way_ = nullptr;
  timer_.Cancel();
  on_news_();  // Which acts later, on this loop.
  expires_at_ = After(loop_->Now(), client_.options().resolve_period);
  if (addresses.ok() && addresses->empty()) addresses = Status::NetworkError("the name has no addresses");
  if (addresses.ok() && addresses->size() > kMostAddressesOfAName) {
    addresses = Status::InvalidArgument("the name has over 10,000 addresses");
  }
  answer_ = std::move(addresses);
}

}  // namespace krpc::internal
