// A server with metrics, traces and status pages. With --serve it stays up until standard input ends.
#include <krpc/client.h>
#include <krpc/server.h>
#include <krpc/status_server.h>

#include <atomic>
#include <iostream>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

class Calculator final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    context->Trace("adding " + std::to_string(request->x()) + " and " + std::to_string(request->y()));
    response->set_sum(request->x() + request->y());
    last_sum = response->sum();
    context->RespondSuccess();
  }

  std::atomic<int> last_sum = 0;
};

krpc::Status Run(bool serve) {
  const auto calculator = std::make_shared<Calculator>();
  krpc::Server server({.collect_metrics = true});
  server.AddService(calculator);
  KRPC_RETURN_IF_ERROR(server.Start("127.0.0.1:0"));
  krpc::Client client({.collect_metrics = true});

  krpc::StatusServer status({.title = "calculator"});  // After all that it shows, so that it stops first.
  status.AddServer(server);
  status.AddClient(client);

  status.AddMetrics([calculator](krpc::PrometheusWriter& out) {
    out.AddGauge("calculator_last_sum", "The latest result.", calculator->last_sum);
  });
  status.AddPage("results", "What it has worked out", [calculator] {
    krpc::StatusTable table{.name = "results", .columns = {"operation", "latest"}};
    table.rows.push_back({"sum", calculator->last_sum.load()});
    return std::vector{table};
  });

  KRPC_RETURN_IF_ERROR(status.Start());  // On a free port of 127.0.0.1, unless it is given an address.
  std::cout << status.url() << "rpcz" << std::endl;

  demo::AddRequest request;
  request.set_x(2);
  request.set_y(3);
  KRPC_RETURN_IF_ERROR(demo::CalculatorServiceProxy(client, server.address()).Add(request).status());

  krpc::PrometheusWriter out;
  out.Add(server.GetStats());
  const std::string text = out.Text();

  if (serve) std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  const bool counted = text.find(R"(calls_total{method="Add",service="demo.CalculatorService"} 1)") != text.npos;
  return counted ? krpc::Status::OK() : krpc::Status::IllegalState("the call was not counted");
}

}  // namespace

int main(int argc, char** argv) {
  const krpc::Status status = Run(argc > 1 && std::string_view(argv[1]) == "--serve");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
