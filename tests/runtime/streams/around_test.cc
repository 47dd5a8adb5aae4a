// What is around a call is around a stream too.
#include <krpc/stats.h>
#include <krpc/testing/network.h>

#include "pipes_fixture.h"

namespace krpc::test {
namespace {

using AroundStreams = PipesTest;

TEST_F(AroundStreams, AuthorizationComesBeforeTheHandler) {
  StartPipes();
  const std::vector<MetadataEntry> metadata = {{"refuse", ""}};
  auto [out, in] = pipes_->Both({.metadata = metadata});
  EXPECT_TRUE(Failed(in.Next(), RpcErrorCode::kUnauthorized, Execution::kNotRun));
  EXPECT_TRUE(Failed(out.Write({}), RpcErrorCode::kUnauthorized, Execution::kNotRun));
  EXPECT_EQ(handlers_.started.size(), 0U);
}

TEST_F(AroundStreams, InterceptorsSeeTheOpeningAndTheEnd) {
  Mailbox<std::string> at_client;
  Mailbox<std::string> at_server;
  client_options_.interceptors.emplace_back([&](OutgoingCall& call) {
    call.metadata.push_back({"id", "7"});
    call.observers.emplace_back([&](const Status& status) { at_client.Push(status.ToString()); });
    return Status::OK();
  });
  server_options_.interceptors.emplace_back([&](IncomingCall& call) {
    at_server.Push(call.context.method_name() + *FindMetadata(call.context.metadata(), "id"));
    call.observers.emplace_back([&](const Status& status) { at_server.Push(status.ToString()); });
    return Status::OK();
  });
  StartPipes();
  Duplex<Item, Item> stream = OpenMirror();
  EXPECT_EQ(at_server.Pop(), "Both7");
  EXPECT_EQ(at_client.size() + at_server.size(), 0U);
  stream.writer.Cancel(Status::IOError("broken"));
  EXPECT_THAT(at_client.Pop(), testing::HasSubstr("broken"));
  EXPECT_THAT(at_server.Pop(), testing::HasSubstr("broken"));
}

TEST_F(AroundStreams, TheEndCarriesMetadata) {
  handlers_.down = [](const Item*, Writer<Item>, RpcContext* context) -> Task<Status> {
    co_return context->SetResponseMetadata("rows", "0");
  };
  StartPipes();
  std::vector<MetadataEntry> metadata;
  EXPECT_EQ(Shown(pipes_->Down({}, {.response_metadata = &metadata}).Next()), "end");
  ASSERT_EQ(metadata.size(), 1U);
  EXPECT_EQ(metadata[0].key, "rows");
}

TEST_F(AroundStreams, MetricsCountItsBytesAsTheyMoveAndItAsOneCall) {
  server_options_.collect_metrics = client_options_.collect_metrics = true;
  StartPipes();
  auto [out, in] = pipes_->Both();
  const Item item = ItemOf(1, "abc");
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(out.Write(item).ok() && in.Next().ok());
  const auto row = [](const auto& stats) { return *std::ranges::find(stats.methods, "Both", &MethodStats::method); };
  const ServerStats open = server_->GetStats();
  ASSERT_EQ(open.calls_in_flight.size(), 1U);
  EXPECT_EQ(open.calls_in_flight[0].messages.value().read, 3U);
  EXPECT_EQ(open.calls_in_flight[0].messages.value().written, 3U);
  EXPECT_EQ(row(open).request_bytes, 3 * item.ByteSizeLong());

  clock_->Advance(1h);
  out.Close();
  EXPECT_EQ(Shown(in.Next()), "end");
  EXPECT_TRUE(server_->GetStats().slow_calls.empty());
  for (const MethodStats& ended : {MethodStats(row(server_->GetStats())), MethodStats(row(client_->GetStats()))}) {
    EXPECT_EQ(ended.calls, 1U);
    EXPECT_EQ(ended.request_bytes, 3 * item.ByteSizeLong());
    EXPECT_EQ(ended.response_bytes, 3 * item.ByteSizeLong());
  }
}

TEST_F(AroundStreams, AMethodCanLimitThem) {
  pipes_options_.methods["Both"].max_open_calls = 1;
  StartPipes();
  const Duplex<Item, Item> first = OpenMirror();
  EXPECT_TRUE(Failed(pipes_->Both().reader.Next(), RpcErrorCode::kServerTooBusy, Execution::kNotRun));
}

TEST_F(AroundStreams, OneFollowsARedirectWithWhatWasWrittenAndThenStays) {
  StartPipes();
  const auto follower = std::make_shared<PipesService>();
  follower->both = [this](Reader<Item>, Writer<Item>, RpcContext* context) -> Task<Status> {
    context->RespondRedirect(server_->address());
    co_return Status::OK();
  };
  const std::unique_ptr<Server> other = NewServer();
  other->AddService(follower);
  ASSERT_TRUE(Succeeded(other->Start("127.0.0.1:0")));
  pipes_.emplace(*client_, other->address().ToString() + "," + server_->address().ToString());
  Duplex<Item, Item> stream = OpenMirror();
  EXPECT_EQ(follower->started.size(), 1U);
  server_ = nullptr;
  EXPECT_FALSE(stream.reader.Next().ok());
  EXPECT_EQ(follower->started.size(), 1U);
}

TEST_F(AroundStreams, MethodsThatAreLeftOutSaySo) {
  StartPipes();
  for (const Result<Item>& answer : {pipes_->Absent({}), pipes_->AbsentStream().Finish()}) {
    EXPECT_TRUE(Failed(answer, RpcErrorCode::kNoSuchMethod, Execution::kNotRun, "is not implemented"));
  }
}

class StreamFaults : public testing::Test {
 protected:
  void SetUp() override {
    server_.AddService(std::make_shared<PipesService>());
    ASSERT_TRUE(Succeeded(server_.Start(*network_.ListenAddress("server:1"))));
  }

  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>();
  krpc::testing::Network network_{{.clock = clock_}};
  Server server_{{.io_threads = network_.io_threads()}};
  Client client_{{.io_threads = network_.io_threads(), .resolver = network_.ResolverFor("client")}};
  PipesProxy pipes_{client_, "server:1"};
};

TEST_F(StreamFaults, ACutCountsAllTheBytesOfOneWay) {
  network_.CutReplies({.method = "Down"}, 200'000);
  Reader<Item> in = pipes_.Down(ItemOf(100, Pattern(20'000)));
  int64_t count = 0;
  EXPECT_TRUE(Failed(ReadInOrder(in, &count), StatusCode::kNetworkError, Execution::kRan));
  EXPECT_EQ(count, 9);

  network_.CutRequests({.method = "Up"}, 200'000);
  Upload<Item, Item> upload = pipes_.Up();
  for (int i = 0; i < 100 && upload.Write(ItemOf(1, Pattern(20'000))).ok(); ++i) {
  }
  EXPECT_TRUE(Failed(upload.Finish(), StatusCode::kNetworkError, Execution::kRan));
}

TEST_F(StreamFaults, ADelayHoldsAllOfAStreamInOrderWhileOthersPass) {
  const krpc::testing::Rule rule = network_.DelayReplies({.method = "Down", .times = 1}, kNoTimeout);
  Reader<Item> delayed = pipes_.Down(ItemOf(100, Pattern(20'000)));
  ASSERT_TRUE(rule.WaitForHits());
  EXPECT_EQ(Shown(pipes_.Down(ItemOf(1)).Next()), "0");
  rule.Remove();
  int64_t count = 0;
  EXPECT_TRUE(Succeeded(ReadInOrder(delayed, &count)));
  EXPECT_EQ(count, 100);
}

TEST_F(StreamFaults, ADropTakesItsEndWithItsMessages) {
  network_.DropReplies({.method = "Down"});
  Reader<Item> in = pipes_.Down(ItemOf(3), {.timeout = 1s});
  ASSERT_TRUE(clock_->RunFor(1s));
  EXPECT_TRUE(Failed(in.Next(), StatusCode::kTimedOut));
}

}  // namespace
}  // namespace krpc::test
