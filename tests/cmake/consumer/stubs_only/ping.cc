// Uses stubs whose messages another rule generated.

#include <krpc/client.h>
#include <krpc/server.h>

#include <iostream>
#include <memory>

#include "ping.proxy.h"
#include "ping.service.h"

namespace {

class Table final : public ping::TableIf {
 public:
  void Hit(const ping::Ball* request, ping::Ball* response, krpc::RpcContext* context) override {
    response->set_hits(request->hits() + 1);
    context->RespondSuccess();
  }
};

}  // namespace

int main() {
  krpc::Server server;
  server.AddService(std::make_shared<Table>());
  if (!server.Start("127.0.0.1:0").ok()) return 1;
  krpc::Client client;
  std::cout << "hits " << ping::TableProxy(client, server.address()).Hit(ping::Ball())->hits() << '\n';
  return 0;
}
