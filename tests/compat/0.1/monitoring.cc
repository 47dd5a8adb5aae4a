// Metrics, status pages, reflection and health.
#include <gtest/gtest.h>
#include <krpc/client.h>
#include <krpc/health.h>
#include <krpc/health/health.proxy.h>
#include <krpc/prometheus.h>
#include <krpc/reflection.h>
#include <krpc/reflection/reflection.proxy.h>
#include <krpc/server.h>
#include <krpc/stats.h>
#include <krpc/status_server.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace compat::monitoring {

TEST(Monitoring, ReportsOnAServerAndAClient) {
  krpc::Server server({.collect_metrics = true});
  krpc::AddReflectionService(server, {.authorize = [](const krpc::RpcContext& context) {
                               return context.remote_user().username() == "operator";
                             }});
  krpc::AddHealthService(
      server, {.check = [](const std::string& /*service*/) { return krpc::Status::ServiceUnavailable("loading"); }});
  ASSERT_TRUE(server.Start("127.0.0.1:0").ok());

  krpc::Client client({.user = "operator", .collect_metrics = true});
  const auto health = krpc::health::HealthServiceProxy(client, server.address()).Check({});
  EXPECT_TRUE(!health->serving() && health->reason() == "loading");
  EXPECT_TRUE(krpc::reflection::ReflectionServiceProxy(client, server.address()).GetSchema({}).ok());
  krpc::Client stranger({.user = "stranger", .collect_metrics = true});
  EXPECT_FALSE(krpc::reflection::ReflectionServiceProxy(stranger, server.address()).GetSchema({}).ok());

  krpc::PrometheusWriter writer;
  writer.Add(server.GetStats());
  writer.Add(stranger.GetStats());
  const std::string text = writer.Text();
  for (const char* metric :
       {"server_calls_total counter", "server_errors_total counter", "server_request_bytes_total counter",
        "server_response_bytes_total counter", "server_queue_seconds histogram", "server_handler_seconds histogram",
        "server_calls_in_flight gauge", "server_open_calls gauge", "server_connections gauge",
        "server_memory_bytes gauge", "client_calls_total counter", "client_errors_total counter",
        "client_request_bytes_total counter", "client_response_bytes_total counter", "client_latency_seconds histogram",
        "client_connections gauge", "client_calls_in_flight gauge"}) {
    EXPECT_TRUE(text.find(std::string("# TYPE krpc_") + metric + "\n") != std::string::npos) << metric;
  }

  krpc::StatusServer status(krpc::StatusServerOptions{.title = "Frozen", .host_names = {"status.test"}});
  status.AddServer(server);
  status.AddClient(client);
  status.AddMetrics([](krpc::PrometheusWriter& out) { out.AddGauge("frozen_degrees", "How cold.", -5); });
  status.AddPage("kinds", "Each kind of cell", [] {
    krpc::StatusTable table{.name = "cells", .columns = {"text", "number", "flag", "time", "size", "maybe"}};
    table.rows.push_back({"a", -1, true, std::chrono::seconds(1), krpc::StatusCell::Bytes{2048}, std::optional(3)});
    return std::vector{table};
  });
  EXPECT_TRUE(status.Start().ok() && status.url().starts_with("http://127.0.0.1:"));
}

}  // namespace compat::monitoring
