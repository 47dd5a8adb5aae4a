// The two sides of gRPC's interoperability cases.
// Usage: krpc_interop_peer serve [CERTIFICATE KEY]   prints its port, and ends with its standard input
//        krpc_interop_peer call ADDRESS [CA]         runs the client's cases
#include <gtest/gtest.h>
#include <krpc/client.h>
#include <krpc/http.h>
#include <krpc/server.h>

#include <array>
#include <iostream>
#include <mutex>

#include "grpc/testing/test.proxy.h"
#include "grpc/testing/test.service.h"
#include "orca.service.h"

namespace {

namespace orca = xds::service::orca::v3;
namespace pb = grpc::testing;
using namespace std::chrono_literals;
using krpc::GrpcCode;
using krpc::Reader;
using krpc::RpcContext;
using krpc::Status;
using krpc::Task;
using krpc::Writer;
using Order = pb::StreamingOutputCallRequest;
using Piece = pb::StreamingOutputCallResponse;

orca::Load LoadOf(const pb::TestOrcaReport& report) {
  orca::Load load;
  load.set_processor(report.cpu_utilization());
  load.set_memory(report.memory_utilization());
  *load.mutable_costs() = report.request_cost();
  *load.mutable_uses() = report.utilization();
  return load;
}

class LoadReports final : public orca::OpenRcaServiceIf {
 public:
  explicit LoadReports(krpc::IoThreads& io) : io_(io) {}

  orca::Load Get() {
    const std::lock_guard lock(mutex_);
    return load_;
  }
  void Set(const orca::Load& load) {
    const std::lock_guard lock(mutex_);
    load_ = load;
  }

  Task<Status> StreamCoreMetrics(const orca::Subscription*, Writer<orca::Load> out, RpcContext*) override {
    while (true) {
      const orca::Load load = Get();
      KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(load));
      KRPC_CO_RETURN_IF_ERROR(co_await io_.SleepFor(100ms));
    }
  }

 private:
  krpc::IoThreads& io_;
  std::mutex mutex_;
  orca::Load load_;
};

class Interop final : public pb::UnimplementedTestService {
 public:
  explicit Interop(std::shared_ptr<LoadReports> reports) : reports_(std::move(reports)) {}

 private:
  void EmptyCall(const pb::Empty*, pb::Empty*, RpcContext* context) override { context->RespondSuccess(); }

  void UnaryCall(const pb::SimpleRequest* request, pb::SimpleResponse* response, RpcContext* context) override {
    EchoMetadata(context);
    if (request->has_orca_per_query_report()) {
      const std::string load = LoadOf(request->orca_per_query_report()).SerializeAsString();
      std::ignore = context->SetResponseMetadata("endpoint-load-metrics-bin", load);
    }
    if (Fails(request->response_status(), context)) return;
    response->mutable_payload()->mutable_body()->resize(request->response_size());
    if (request->fill_server_id()) response->set_server_id("krpc");
    context->RespondSuccess();
  }

  Task<Status> StreamingOutputCall(const Order* order, Writer<Piece> out, RpcContext*) override {
    co_return co_await Fill(*order, out);
  }

  Task<Status> StreamingInputCall(Reader<pb::StreamingInputCallRequest> in, pb::StreamingInputCallResponse* response,
                                  RpcContext*) override {
    for (int size = 0;; response->set_aggregated_payload_size(size)) {
      const auto next = co_await in.NextAsync();
      if (!next.ok() || !*next) co_return next.status();
      size += static_cast<int>((*next)->payload().body().size());
    }
  }

  Task<Status> FullDuplexCall(Reader<Order> in, Writer<Piece> out, RpcContext* context) override {
    EchoMetadata(context);
    while (true) {
      const auto next = co_await in.NextAsync();
      if (!next.ok() || !*next || Fails((*next)->response_status(), context)) co_return next.status();
      if ((*next)->has_orca_oob_report()) reports_->Set(LoadOf((*next)->orca_oob_report()));
      KRPC_CO_RETURN_IF_ERROR(co_await Fill(**next, out));
    }
  }

  // The client notices a failure.
  static void EchoMetadata(RpcContext* context) {
    for (const krpc::MetadataEntry& entry : context->metadata()) {
      if (entry.key == "x-grpc-test-echo-initial") std::ignore = krpc::SendResponseHeaders(context, {&entry, 1});
      if (entry.key == "x-grpc-test-echo-trailing-bin")
        std::ignore = context->SetResponseMetadata(entry.key, entry.value);
    }
  }

  static bool Fails(const pb::EchoStatus& wanted, RpcContext* context) {
    if (wanted.code() != 0) krpc::RespondGrpcError(context, static_cast<GrpcCode>(wanted.code()), wanted.message());
    return wanted.code() != 0;
  }

  static Task<Status> Fill(const Order& order, Writer<Piece>& out) {
    for (const pb::ResponseParameters& wanted : order.response_parameters()) {
      Piece piece;
      piece.mutable_payload()->mutable_body()->resize(wanted.size());
      KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(piece));
    }
    co_return Status::OK();
  }

  const std::shared_ptr<LoadReports> reports_;
};

std::string server_address;
std::string ca_file;
constexpr std::array kSizes = {31415, 9, 2653, 58979};

class InteropCase : public testing::Test {
 protected:
  InteropCase() { krpc::AddHttp(client_); }

  static Order OrderOf(int size) {
    Order order;
    order.add_response_parameters()->set_size(size);
    return order;
  }

  krpc::Client client_{{.security = {.tls = {.ca_file = ca_file}}}};
  pb::TestServiceProxy proxy_{client_, server_address};
};

TEST_F(InteropCase, EmptyUnary) { EXPECT_TRUE(proxy_.EmptyCall({}).ok()); }

TEST_F(InteropCase, LargeUnaryWithCustomMetadata) {
  pb::SimpleRequest request;
  request.set_response_size(314159);
  request.mutable_payload()->mutable_body()->resize(271828);
  const std::vector<krpc::MetadataEntry> sent{{"x-grpc-test-echo-initial", "value"},
                                              {"x-grpc-test-echo-trailing-bin", "\xab\xab\xab"}};
  std::vector<krpc::MetadataEntry> echoed;
  EXPECT_EQ(proxy_.UnaryCall(request, {.metadata = sent, .response_metadata = &echoed})->payload().body().size(),
            314159U);
  std::erase_if(echoed, [](const auto& entry) { return entry.key == "endpoint-load-metrics-bin"; });  // ORCA's report.
  EXPECT_EQ(echoed, sent);
}

TEST_F(InteropCase, ClientStreaming) {
  auto upload = proxy_.StreamingInputCall();
  for (const int size : kSizes) {
    pb::StreamingInputCallRequest request;
    request.mutable_payload()->mutable_body()->resize(size);
    ASSERT_TRUE(upload.Write(request).ok());
  }
  EXPECT_EQ(upload.Finish()->aggregated_payload_size(), 93056);
}

TEST_F(InteropCase, ServerStreaming) {
  Order order;
  for (const int size : kSizes) order.MergeFrom(OrderOf(size));
  Reader<Piece> pieces = proxy_.StreamingOutputCall(order);
  for (const size_t size : kSizes) EXPECT_EQ(pieces.Next()->value().payload().body().size(), size);
  EXPECT_FALSE(pieces.Next()->has_value());
}

TEST_F(InteropCase, PingPongAndEmptyStream) {
  for (const size_t count : {4, 0}) {
    auto both = proxy_.FullDuplexCall();
    for (const int size : std::span(kSizes).first(count)) {
      ASSERT_TRUE(both.writer.Write(OrderOf(size)).ok());
      EXPECT_EQ(std::ssize(both.reader.Next()->value().payload().body()), size);
    }
    both.writer.Close();
    EXPECT_FALSE(both.reader.Next()->has_value());
  }
}

TEST_F(InteropCase, CancelsAndTimeout) {
  auto upload = proxy_.StreamingInputCall();
  upload.Cancel();
  EXPECT_TRUE(upload.Finish().status().IsAborted());
  auto both = proxy_.FullDuplexCall();
  ASSERT_TRUE(both.writer.Write(OrderOf(9)).ok() && both.reader.Next().ok());
  both.reader.Cancel();
  EXPECT_TRUE(both.reader.Next().status().IsAborted());
  auto sleeping = proxy_.FullDuplexCall({.timeout = 1ms});
  EXPECT_EQ(krpc::GrpcCodeOf(sleeping.reader.Next().status()), GrpcCode::kDeadlineExceeded);
}

TEST_F(InteropCase, Statuses) {
  pb::SimpleRequest request;
  request.mutable_response_status()->set_code(2);
  request.mutable_response_status()->set_message("\t\nwhitespace\r\nand ☺ and 😈\t\n");
  const Status status = proxy_.UnaryCall(request).status();
  ASSERT_EQ(krpc::GrpcCodeOf(status), GrpcCode::kUnknown);
  EXPECT_EQ(status.remote_error()->cause().message(), request.response_status().message());
  EXPECT_EQ(status.execution(), krpc::Execution::kMayHaveRun);
  EXPECT_EQ(krpc::GrpcCodeOf(proxy_.UnimplementedCall({}).status()), GrpcCode::kUnimplemented);
  EXPECT_EQ(krpc::GrpcCodeOf(pb::UnimplementedServiceProxy(client_, server_address).UnimplementedCall({}).status()),
            GrpcCode::kUnimplemented);

  auto both = proxy_.FullDuplexCall();
  Order order;
  *order.mutable_response_status() = request.response_status();
  ASSERT_TRUE(both.writer.Write(order).ok());
  const Status ended = both.reader.Next().status();
  ASSERT_EQ(krpc::GrpcCodeOf(ended), GrpcCode::kUnknown);
  EXPECT_EQ(ended.remote_error()->cause().message(), request.response_status().message());
}

// The server sends GOAWAY several times meanwhile.
TEST_F(InteropCase, Soak) {
  pb::SimpleRequest request;
  request.set_response_size(100);
  for (const auto end = std::chrono::steady_clock::now() + 3s; std::chrono::steady_clock::now() < end;) {
    std::vector<krpc::PendingCall<pb::SimpleResponse>> calls;
    calls.reserve(64);
    for (int i = 0; i < 64; ++i) calls.push_back(proxy_.UnaryCallAsync(request));
    for (auto& call : calls) {
      const krpc::Result<pb::SimpleResponse> reply = call.Get();
      ASSERT_TRUE(reply.ok()) << reply.status();
      ASSERT_EQ(reply->payload().body().size(), 100U);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  std::vector<std::string> words(argv + 1, argv + argc);
  words.resize(3);
  if (words[0] == "call") {
    server_address = words[1];
    ca_file = words[2];
    return RUN_ALL_TESTS();
  }
  krpc::Server server({.security = {.tls = {.certificate_file = words[1], .key_file = words[2]}}});
  const auto reports = std::make_shared<LoadReports>(*server.io_threads());
  server.AddService(reports);
  server.AddService(std::make_shared<Interop>(reports));
  krpc::AddHttp(server);
  if (!server.Start("127.0.0.1:0").ok()) return 1;
  std::cout << "PORT " << server.port() << std::endl;
  std::cin.get();
  return server.Shutdown() ? 0 : 1;
}
