#pragma once

#include <krpc/resolver.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "io/blocking_pool.h"
#include "io/watchers.h"

namespace krpc::internal {

class ClientCore;

// Resolves one name whenever it is told to, and hears of its resolver's changes. Use it on its loop, and stop it there.
class NameLookup {
 public:
  using Addresses = Result<std::vector<Address>>;

  // `on_news` is called on any thread, when there is an answer or a change.
  NameLookup(ClientCore& client, std::shared_ptr<EventLoop> loop, Address name, std::function<void()> on_news);
  NameLookup(const NameLookup&) = delete;
  NameLookup& operator=(const NameLookup&) = delete;

  // Does nothing while a lookup is under way.
  void Start();
  void Stop();

  // Never an empty list.
  std::optional<Addresses> TakeAnswer() { return std::exchange(answer_, std::nullopt); }

  // Whether the resolver has announced a change since the last lookup began.
  bool has_changed() const { return has_changed_; }
  // When the last answer is too old. kNoDeadline before the first, and during a lookup.
  TimePoint expires_at() const { return expires_at_; }

 private:
  void Finish(Addresses addresses);

  ClientCore& client_;
  const std::shared_ptr<EventLoop> loop_;
  const Address name_;
  const std::function<void()> on_news_;
  std::optional<Resolver::Listeners::iterator> listener_;  // From the first lookup until Stop.
  std::atomic<bool> has_changed_ = false;

  BlockingPool::Interest under_way_;
  LoopTimer timer_;
  std::optional<Addresses> answer_;
  TimePoint expires_at_ = kNoDeadline;
};

}  // namespace krpc::internal
