// The two sides of gRPC's interoperability cases.
// Usage: krpc_interop_peer            serves, prints its port, and ends with its standard input
//        krpc_interop_peer ADDRESS    runs the client's cases
#include <gtest/gtest.h>
#include <krpc/client.h>
#include <krpc/http.h>
#include <krpc/server.h>

#include <array>
#include <iostream>

#include "grpc/testing/test.proxy.h"
#include "grpc/testing/test.service.h"

namespace {

namespace pb = grpc::testing;
using krpc::GrpcCode;
using krpc::Reader;
using krpc::RpcContext;
using krpc::Status;
using krpc::Task;
using krpc::Writer;
using Order = pb::StreamingOutputCallRequest;
using Piece = pb::StreamingOutputCallResponse;

class Interop final : public pb::UnimplementedTestService {
  void EmptyCall(const pb::Empty*, pb::Empty*, RpcContext* context) override { context->RespondSuccess(); }

  void UnaryCall(const pb::SimpleRequest* request, pb::SimpleResponse* response, RpcContext* context) override {
    if (Fails(request->response_status(), context)) return;
    response->mutable_payload()->mutable_body()->resize(request->response_size());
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
    while (true) {
      const auto next = co_await in.NextAsync();
      if (!next.ok() || !*next || Fails((*next)->response_status(), context)) co_return next.status();
      KRPC_CO_RETURN_IF_ERROR(co_await Fill(**next, out));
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
};

const char* server_address = nullptr;
constexpr std::array kSizes = {31415, 9, 2653, 58979};

class InteropCase : public testing::Test {
 protected:
  InteropCase() { krpc::AddHttp(client_); }

  static Order OrderOf(int size) {
    Order order;
    order.add_response_parameters()->set_size(size);
    return order;
  }

  krpc::Client client_;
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
  EXPECT_EQ(proxy_.UnaryCall(request, {.metadata = sent, .response_metadata = &echoed})->payload().body().size(), 314159U);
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
  auto sleeping = proxy_.FullDuplexCall({.timeout = std::chrono::milliseconds(1)});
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
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  server_address = argv[1];
  if (server_address != nullptr) return RUN_ALL_TESTS();
  krpc::Server server;
  server.AddService(std::make_shared<Interop>());
  krpc::AddHttp(server);
  if (!server.Start("127.0.0.1:0").ok()) return 1;
  std::cout << server.port() << std::endl;
  std::cin.get();
  return server.Shutdown() ? 0 : 1;
}
