// Links a copy of kudu/rpc/rpc_header.proto that is not KRPC's, and still has the alias headers.

#include <krpc/client.h>
#include <krpc/server.h>
#include <kudu/rpc/rpc_context.h>

#include <iostream>
#include <memory>

#include "stream.proxy.h"
#include "stream.service.h"

namespace {

using google::protobuf::Message;
using kudu::rpc::RequestHeader;

class Stream final : public stream::StreamIf {
 public:
  bool Authorize(const Message* /*request*/, Message* /*response*/, kudu::rpc::RpcContext* /*context*/) override {
    return true;
  }

  void Echo(const RequestHeader* request, RequestHeader* response, kudu::rpc::RpcContext* context) override {
    *response = *request;
    context->RespondSuccess();
  }
};

}  // namespace

int main() {
  krpc::Server server;
  server.AddService(std::make_shared<Stream>());
  if (!server.Start("127.0.0.1:0").ok()) return 1;
  krpc::Client client;
  RequestHeader request;
  request.set_only_in_this_copy("hello");
  std::cout << stream::StreamProxy(client, server.address()).Echo(request)->DebugString();
  return 0;
}
