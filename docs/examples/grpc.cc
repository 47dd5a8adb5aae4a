#include <krpc/client.h>
#include <krpc/http.h>
#include <krpc/server.h>

#include "calculator.proxy.h"
#include "calculator.service.h"

class Calculator final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    if (request->x() < 0) return krpc::RespondGrpcError(context, krpc::GrpcCode::kOutOfRange, "x is negative");
    response->set_sum(request->x() + request->y());
    context->RespondSuccess();
  }
};

int main() {
  krpc::Server server;
  server.AddService(std::make_shared<Calculator>());
  krpc::AddHttp(server);
  if (!server.Start("127.0.0.1:0").ok()) return 1;

  krpc::Client client;
  krpc::AddHttp(client);
  demo::CalculatorServiceProxy proxy(client, "grpc://" + server.address().ToString());

  demo::AddRequest request;
  request.set_x(-1);
  return krpc::GrpcCodeOf(proxy.Add(request).status()) == krpc::GrpcCode::kOutOfRange ? 0 : 1;
}
