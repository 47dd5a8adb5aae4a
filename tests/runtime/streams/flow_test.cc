// Flow control, and the memory that streams take.
#include <krpc/stats.h>
#include <krpc/testing/network.h>
#include <malloc.h>

#include <future>

#include "lite.proxy.h"
#include "lite.service.h"
#include "pipes_fixture.h"

namespace krpc::test {
namespace {

using StreamFlow = PipesTest;

TEST_F(StreamFlow, AStalledStreamHoldsOneWindowAndHoldsUpNothing) {
  proxy_options_.single_lane = true;
  pipes_options_.threads = 1;
  StartPipes();
  Reader<Item> stalled = pipes_->Down(ItemOf(1000, Pattern(1000)));
  ASSERT_TRUE(ManualClock::WaitUntilIdle());
  EXPECT_EQ(handlers_.written, 65);

  EXPECT_EQ(pipes_->Once(ItemOf(1))->number(), 1);
  Reader<Item> other = pipes_->Down(ItemOf(1000, Pattern(1000)));
  int64_t count = 0;
  for (Reader<Item>* in : {&other, &stalled}) {
    EXPECT_TRUE(Succeeded(ReadInOrder(*in, &count)));
    EXPECT_EQ(count, 1000);
  }
}

TEST_F(StreamFlow, AWriteThatWaitsHoldsNoMoreThanItsMessage) {
  StartPipes();
  std::vector<Reader<Item>> stalled;
  while (stalled.size() < 20) stalled.push_back(pipes_->Down(ItemOf(1000, Pattern(1000))));
  ASSERT_TRUE(ManualClock::WaitUntilIdle());
  EXPECT_EQ(handlers_.written, 20 * 65);
  EXPECT_LT(server_->GetStats().memory_bytes, 20U * 8000);
}

TEST_F(StreamFlow, ACallerThatStallsManyStreamsLosesThoseThatPassItsShare) {
  server_options_.max_memory_bytes = 4 << 20;
  proxy_options_.single_lane = true;
  const Item large = ItemOf(0, Pattern(100'000));
  handlers_.down = [&](const Item*, Writer<Item> out, RpcContext*) -> Task<Status> {
    KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(large));
    co_return co_await out.WriteAsync(large);
  };
  StartPipes();
  // Twice, to show that all was given back.
  for (int round = 0; round < 2; ++round) {
    std::vector<Reader<Item>> stalled;
    while (stalled.size() < 60) stalled.push_back(pipes_->Down({}));
    ASSERT_TRUE(ManualClock::WaitUntilIdle());
    EXPECT_LT(server_->GetStats().memory_bytes, size_t{3} << 20);
    EXPECT_TRUE(Succeeded(pipes_->Once({})));
    int whole = 0;
    for (Reader<Item>& in : stalled) {
      Next next = in.Next();
      while (next.ok() && *next) next = in.Next();
      EXPECT_TRUE(next.ok() || Failed(next, StatusCode::kRemoteError, "max_memory_bytes")) << next.status();
      whole += next.ok() ? 1 : 0;
    }
    EXPECT_THAT(whole, ::testing::AllOf(::testing::Ge(21), ::testing::Lt(30)));  // Threads may pass the limit together.
  }
}

TEST_F(StreamFlow, AHandlerThatNeverHasToWaitLetsOthersHaveItsThread) {
  pipes_options_ = {.dispatch = Dispatch::kWorkers, .threads = 1};
  std::atomic<bool> other_has_run = false;
  Mailbox<bool> arrived;
  handlers_.down = [&](const Item*, Writer<Item> out, RpcContext* context) -> Task<Status> {
    context->executor()->Execute([&] { other_has_run = true; });
    // Each is a batch of its own, and all fit the first window.
    for (int i = 0; i < 1000 && !other_has_run; ++i) {
      KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync({}));
      arrived.Pop();
    }
    co_return other_has_run ? Status::OK() : Status::Aborted("it kept the thread");
  };
  StartPipes();
  for (Reader<Item> in = pipes_->Down({}); Shown(in.Next()) == "0";) arrived.Push(true);
  EXPECT_TRUE(Succeeded(handlers_.ended.Pop()));
}

TEST_F(StreamFlow, MessagesThatComeOneByOneFillTheWindowByTheirBytes) {
  StartPipes();
  Duplex<Item, Item> stream = OpenMirror();
  for (int i = 0; i < 500; ++i) {
    ASSERT_TRUE(Succeeded(stream.writer.Write(ItemOf(i))));
    ASSERT_TRUE(Succeeded(pipes_->Once({})));
  }
  stream.writer.Close();
  int64_t count = 0;
  EXPECT_TRUE(Succeeded(ReadInOrder(stream.reader, &count)));
  EXPECT_EQ(count, 500);
}

TEST_F(StreamFlow, AHandlerThatKeepsAllItReadsIsRefusedOnceTheBudgetIsSpent) {
  server_options_.max_memory_bytes = 8 << 20;
  handlers_.up = [](Reader<Item> in, Item*, RpcContext*) -> Task<Status> {
    for (std::vector<std::vector<Sidecar>> kept;;) {
      const Next next = co_await in.NextAsync(&kept.emplace_back());
      if (!next.ok()) co_return Status::OK();  // Which must not reach the caller.
    }
  };
  StartPipes();
  Upload<Item, Item> upload = pipes_->Up();
  const std::vector sidecars = {Sidecar::FromString(Pattern(100'000))};
  int count = 0;
  while (upload.Write({}, sidecars).ok()) ++count;
  EXPECT_GT(count, 30);
  EXPECT_TRUE(Failed(upload.Finish(), StatusCode::kRemoteError, "max_memory_bytes"));
  WaitUntil("the memory is free", [&] { return server_->GetStats().memory_bytes == 0; });
}

TEST_F(StreamFlow, AMessageThatWouldPassTheBudgetOnceParsedIsRefused) {
  server_options_.max_memory_bytes = 4 << 20;
  StartPipes();
  Item crowd;
  for (int i = 0; i < 100'000; ++i) crowd.add_items();
  Upload<Item, Item> upload = pipes_->Up();
  EXPECT_TRUE(Succeeded(upload.Write(crowd)));
  EXPECT_TRUE(Failed(upload.Finish(), StatusCode::kRemoteError, "bytes of memory"));
}

TEST_F(StreamFlow, SoIsALiteOne) {
  struct Mirror final : LitePipesIf {
    Task<Status> Both(Reader<LiteItem> in, Writer<LiteItem> out, RpcContext* context) override {
      return MirrorAll(std::move(in), std::move(out), context);
    }
  };
  server_options_.max_memory_bytes = 8 << 20;
  server_ = NewServer();
  server_->AddService(std::make_shared<Mirror>());
  ASSERT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
  client_ = NewClient();
  auto [out, in] = LitePipesProxy(*client_, server_->address()).Both();
  LiteItem item;
  item.set_text(Pattern(300'000));
  EXPECT_TRUE(Succeeded(out.Write(item)));
  EXPECT_TRUE(in.Next()->value().text() == item.text());
  for (int i = 0; i < 100'000; ++i) item.add_items();
  EXPECT_TRUE(Succeeded(out.Write(item)));
  EXPECT_TRUE(Failed(in.Next(), StatusCode::kRemoteError, "bytes of memory"));
}

TEST_F(StreamFlow, TheWindowGrowsToFillALongLink) {
  krpc::testing::Network network({.clock = clock_, .max_held_bytes = 64 << 20});
  server_options_.io_threads = client_options_.io_threads = network.io_threads();
  client_options_.resolver = network.ResolverFor("client");
  server_ = NewServer();
  server_->AddService(pipes_service_);
  ASSERT_TRUE(Succeeded(server_->Start(*network.ListenAddress("server:1"))));
  client_ = NewClient();
  pipes_.emplace(*client_, "server:1");
  ASSERT_TRUE(Succeeded(pipes_->Once({})));
  network.DelayBytes({"server"}, {"client"}, 100ms);

  // With the first window alone, each would take 13 s.
  const Item large = ItemOf(128, Pattern(64 << 10));
  const TimePoint began = clock_->Now();
  auto done = std::async(std::launch::async, [&] {
    int64_t count = 0;
    Reader<Item> in = pipes_->Down(large);
    KRPC_RETURN_IF_ERROR(ReadInOrder(in, &count));
    Upload<Item, Item> upload = pipes_->Up();
    while (count-- > 0) KRPC_RETURN_IF_ERROR(upload.Write(large));
    return upload.Finish().status();
  });
  EXPECT_TRUE(clock_->RunUntil([&] { return done.wait_for(0s) == std::future_status::ready; }, 60s));
  EXPECT_LT(clock_->Now() - began, 3s);
  client_->Shutdown();
  EXPECT_TRUE(Succeeded(done.get()));
}

// The sanitizers have allocators of their own, of which mallinfo2 knows nothing.
#if defined(NDEBUG) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_F(StreamFlow, AnIdleStreamTakesUnder2KiBAtTheServer) {
  class Idle final : public UnimplementedPipes {
   public:
    Task<Status> Up(Reader<Item> in, Item*, RpcContext*) override { co_return (co_await in.NextAsync()).status(); }
    Task<Status> Wholes(Reader<Whole> in, Writer<Whole> out, RpcContext* context) override {
      return MirrorAll(std::move(in), std::move(out), context);
    }
    bool Authorize(const google::protobuf::Message*, google::protobuf::Message*, RpcContext*) override { return true; }
  };
  constexpr int kStreams = 50'000;
  server_ = NewServer();
  server_->AddService(std::make_shared<Idle>());
  ASSERT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
  std::vector<RawSocket> callers;
  for (const auto& [method, kind] : {std::pair("Up", 1), std::pair("Wholes", 3)}) {
    const RawSocket& caller = callers.emplace_back(RawSocket::Negotiated(server_->address()));
    const size_t before = mallinfo2().uordblks;
    for (int id = 0; id < kStreams; id += 500) {
      std::string frames;
      for (int i = 0; i < 500; ++i) frames += OpeningFrame(id + i, method, kind);
      caller.Send(frames);
      for (int i = 0; i < 500; ++i) caller.ReceiveFrame();
    }
    const size_t each = (mallinfo2().uordblks - before) / kStreams;
    RecordProperty(method, std::to_string(each));
    EXPECT_LT(each, 2048U) << method;
  }
  EXPECT_EQ(server_->GetStats().open_calls, 2U * kStreams);
}
#endif

}  // namespace
}  // namespace krpc::test
