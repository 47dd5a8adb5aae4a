// Draining and stopping a server.
#include <algorithm>
#include <utility>

#include "base/user_code.h"
#include "server/inbound_call.h"
#include "server/server_connection.h"
#include "server/server_core.h"

namespace krpc::internal {

// A drain waits for the loops and the handlers and runs Service::Shutdown, so it cannot run within any of them.
bool ServerCore::CanWaitHere() const {
  return !EventLoop::OnAnyLoop() && InboundCall::ServerOfThisThread() != this &&
         ending_thread_ != std::this_thread::get_id();
}

bool ServerCore::Shutdown(TimePoint deadline, IoThreads& io) {
  {
    const std::lock_guard lock(mutex_);
    state_ = State::kStopping;
    drain_deadline_ = std::min(drain_deadline_, deadline);
    drain_progress_.notify_all();
    if (!CanWaitHere()) {
      // Destroy joins this thread before `io` can go.
      if (!background_drain_.joinable()) background_drain_ = std::thread([this, &io] { Drain(io); });
      return false;
    }
  }
  return Drain(io);
}

void ServerCore::Destroy(std::shared_ptr<IoThreads> io) {
  if (!CanWaitHere()) {
    state_ = State::kStopping;
    std::thread([self = shared_from_this(), io = std::move(io)]() mutable { self->Destroy(std::move(io)); }).detach();
    return;
  }
  Shutdown(TimePoint::min(), *io);
  {
    const std::lock_guard drain_lock(drain_mutex_);
    EndServices();
  }
  // No handler is left to start one.
  if (background_drain_.joinable()) background_drain_.join();
  for (const auto& [name, host] : hosts_) host->Release();
}

bool ServerCore::Drain(IoThreads& io) {
  const std::lock_guard drain_lock(drain_mutex_);
  if (drained_) return *drained_;

  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Listener>> listeners = std::exchange(listeners_, {});
  lock.unlock();
  for (const std::shared_ptr<Listener>& listener : listeners) listener->Stop();

  const bool answered = WaitForDrain(io, [this] { return open_calls_ == 0; });
  for (const auto& [name, host] : hosts_) host->pool().Stop();

  ForEachConnection(&ServerConnection::CloseWhenFlushed);
  const bool flushed = WaitForDrain(io, [this] { return connections_.empty(); });
  ForEachConnection(&ServerConnection::CloseNow);
  authentication_pool_->Stop();

  // Otherwise a handler may still be running, and only the destructor waits for that.
  if (answered) EndServices();
  drained_ = answered && flushed;
  return answered && flushed;
}

bool ServerCore::WaitForDrain(IoThreads& io, const std::function<bool()>& done) {
  std::unique_lock lock(mutex_);
  while (!done() && io.Now() < drain_deadline_) {
    // The deadline is on the I/O threads' clock, so it is one of their timers that ends the wait.
    const Timer timer = io.RunAt(drain_deadline_, [self = shared_from_this()] {
      const std::lock_guard timer_lock(self->mutex_);
      self->drain_progress_.notify_all();
    });
    drain_progress_.wait(lock);
    timer.Cancel();
  }
  return done();
}

void ServerCore::ForEachConnection(void (ServerConnection::*action)()) {
  {
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<ServerConnection>& connection : connections_) ((*connection).*action)();
  }
  // Twice, because closing a connection that has nothing to send takes two tasks.
  loops_->WaitForPostedTasks();
  loops_->WaitForPostedTasks();
}

void ServerCore::EndServices() {
  if (std::exchange(services_ended_, true)) return;
  ending_thread_ = std::this_thread::get_id();
  for (const auto& [name, host] : hosts_) {
    host->pool().Join();
    if (started_) RunLoggingExceptions("Service::Shutdown", [&service = host->service()] { service.Shutdown(); });
  }
  ending_thread_ = std::thread::id();
}

}  // namespace krpc::internal
