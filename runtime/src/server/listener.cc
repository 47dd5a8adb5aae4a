#include "server/listener.h"

#include <glog/logging.h>

#include <utility>

namespace krpc::internal {
namespace {

constexpr int kAcceptsPerTurn = 64;
constexpr Duration kPauseAfterFailure = std::chrono::milliseconds(50);

}  // namespace

Listener::Listener(std::shared_ptr<EventLoop> loop, ListeningSocket socket,
                   std::function<void(Result<Socket>)> on_accepted)
    : loop_(std::move(loop)),
      on_accepted_(std::move(on_accepted)),
      socket_(std::make_unique<ListeningSocket>(std::move(socket))),
      watcher_(*loop_, IoWatcher::kRead, [this] { AcceptSome(); }),
      pause_timer_(*loop_) {}

void Listener::Start() {
  loop_->Post([self = shared_from_this()] { self->watcher_.Start(self->socket_->fd()); });
}

void Listener::Stop() {
  loop_->PostAndWait([this] {
    watcher_.Stop();
    pause_timer_.Cancel();
    if (socket_ != nullptr && socket_->is_shared()) loop_->ForgetClosedDescriptors();
    socket_ = nullptr;
  });
}

void Listener::AcceptSome() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    Result<Socket> accepted = socket_->Accept();
    if (!accepted.ok()) {
      // Out of descriptors or memory. The socket stays readable, so without a pause the loop would spin.
      LOG_EVERY_T(WARNING, 10) << socket_->address() << ": " << accepted.status().message();
      pause_timer_.Set(kPauseAfterFailure, [this] { watcher_.Start(socket_->fd()); });
      watcher_.Stop();
      return on_accepted_(std::move(accepted));
    }
    if (!accepted->valid()) return;
    on_accepted_(std::move(accepted));
  }
}

}  // namespace krpc::internal
