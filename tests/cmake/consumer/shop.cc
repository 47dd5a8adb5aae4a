// Uses KRPC's stand-ins for Kudu's headers and .proto files, which the CMake functions linked unasked.

#include <krpc/client.h>
#include <krpc/server.h>
#include <kudu/rpc/remote_user.h>
#include <kudu/rpc/rpc_context.h>
#include <kudu/rpc/rpc_controller.h>

#include <iostream>
#include <memory>

#include "till.proxy.h"
#include "till.service.h"

namespace {

class Till final : public shop::TillIf {
 public:
  void Pay(const shop::Money* paid, shop::Money* change, kudu::rpc::RpcContext* context) override {
    const kudu::rpc::RemoteUser& user = context->remote_user();
    if (paid->cents() < 100) {
      shop::Shortfall shortfall;
      shortfall.set_cents(100 - paid->cents());
      context->RespondApplicationError(shop::Shortfall::kShortfallFieldNumber, user.username(), shortfall);
      return;
    }
    change->set_cents(paid->cents() - 100);
    context->RespondSuccess();
  }
};

}  // namespace

int main() {
  krpc::Server server;
  server.AddService(std::make_shared<Till>());
  if (!server.Start("127.0.0.1:0").ok()) return 1;
  krpc::Client client;
  const shop::TillProxy proxy(client, server.address());

  for (const int cents : {125, 60}) {
    shop::Money paid;
    paid.set_cents(cents);
    shop::Money change;
    kudu::rpc::RpcController controller;
    if (proxy.Pay(paid, &change, &controller).ok()) {
      std::cout << "change " << change.cents() << '\n';
    } else if (controller.error_response() != nullptr) {
      std::cout << "short by " << controller.error_response()->GetExtension(shop::Shortfall::shortfall).cents() << '\n';
    }
  }
  const google::protobuf::FieldDescriptor* card = shop::Money::descriptor()->FindFieldByName("card");
  std::cout << "redact " << card->options().GetExtension(kudu::REDACT) << '\n';
  return 0;
}
