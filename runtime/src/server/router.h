#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "call/error.h"
#include "call/head.h"
#include "server/service_host.h"

namespace krpc::internal {

// The services of one server, and which method a call is for. Its owner locks it until the server starts. From then on
// it is fixed, and any thread may call it.
class Router {
 public:
  // Where a call goes, or else the error that refuses it.
  struct Route {
    HostedMethod* method = nullptr;
    Error refusal{};
  };

  explicit Router(size_t most_abandoned_bytes) : most_abandoned_bytes_(most_abandoned_bytes) {}

  Status Add(std::unique_ptr<ServiceHost> host);
  const ByName<std::unique_ptr<ServiceHost>>& hosts() const { return hosts_; }
  // Sorted.
  std::vector<std::string> service_names() const;

  // Null if there is none.
  HostedMethod* Find(std::string_view service, std::string_view method) const;

  // `likely` may be null. It is the method of the connection's last call, which most often is that of the next.
  Route Resolve(const RequestHead& head, HostedMethod* likely) const;

 private:
  const size_t most_abandoned_bytes_;  // For each method.
  ByName<std::unique_ptr<ServiceHost>> hosts_;
};

}  // namespace krpc::internal
