#pragma once

#include <krpc/client.h>

#include <mutex>

#include "control/transport.h"

namespace krpc::control::internal {

inline constexpr const char* kControlPlane = "control";
inline constexpr const char* kBulkPlane = "control-bulk";

// Sends a node's calls through a client.
class RpcTransport final : public Transport {
 public:
  explicit RpcTransport(Client& client) : client_(&client) {}

  // Lets go of the client. Later calls are dropped, as the node that would hear of them has closed.
  void Detach() {
    const std::lock_guard lock(mutex_);
    client_ = nullptr;
  }

  void Send(AnyCall any) override {
    const auto send = [this](auto& call) {
      std::unique_lock lock(mutex_);
      if (client_ == nullptr) return;
      const ControlServiceProxy proxy(*client_, call.to, {.plane = call.bulky ? kBulkPlane : kControlPlane});
      lock.unlock();
      call.SendThrough(proxy);
    };
    std::visit(send, any);
  }

 private:
  std::mutex mutex_;
  Client* client_;
};

}  // namespace krpc::control::internal
