// Compresses calls, as docs/rpc/compression.md shows it.

#include <krpc/client.h>
#include <krpc/compression.h>
#include <krpc/server.h>
#include <krpc/stats.h>

#include <memory>
#include <string>
#include <vector>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

class Calculator final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    response->set_sum(request->x() + request->y());
    context->RespondSuccess();
  }
};

}  // namespace

int main() {
  krpc::Server server({.compression = {krpc::Lz4(), krpc::Zstd()}});
  server.AddService(std::make_shared<Calculator>());
  if (!server.Start("127.0.0.1:0").ok()) return 1;

  krpc::Client client;
  const demo::CalculatorServiceProxy proxy(client, server.address(), {.compression = krpc::Zstd()});

  const std::vector sidecars{krpc::Sidecar::FromString(std::string(1'000'000, 'x'))};
  if (!proxy.Add({}, {.sidecars = sidecars}).ok()) return 1;
  return client.GetStats().connections.at(0).compression == "zstd" ? 0 : 1;
}
