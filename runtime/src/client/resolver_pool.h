#pragma once

#include <krpc/resolver.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace krpc::internal {

// Runs a Resolver on a few threads, started as they are needed. Any thread may call it.
class ResolverPool : public std::enable_shared_from_this<ResolverPool> {
 public:
  struct Query {
    Address name;
    // Runs on one of the pool's threads, under its lock.
    std::function<void(Result<std::vector<Address>>)> done;
  };

  explicit ResolverPool(std::shared_ptr<Resolver> resolver) : resolver_(std::move(resolver)) {}

  // A query that is destroyed is dropped.
  Status Submit(const std::shared_ptr<const Query>& query);

  // Does not wait for a resolver that is running, since nothing bounds how long that takes.
  void Stop();

 private:
  struct Worker {
    std::thread thread;
    bool resolving = false;
  };

  void Work(Worker& worker);
  Result<std::vector<Address>> Resolve(const Address& name);

  const std::shared_ptr<Resolver> resolver_;

  std::mutex mutex_;  // Guards what follows.
  std::condition_variable wake_;
  std::deque<std::weak_ptr<const Query>> queries_;
  std::deque<Worker> workers_;
  bool stopped_ = false;
};

}  // namespace krpc::internal
