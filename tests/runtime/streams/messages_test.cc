// Messages arrive once and in order, in each kind of stream and each form.
#include <thread>

#include "pipes_fixture.h"

namespace krpc::test {
namespace {

class StreamMessages : public PipesTest, public testing::WithParamInterface<Dispatch> {
 protected:
  StreamMessages() { pipes_options_.dispatch = GetParam(); }
};
INSTANTIATE_TEST_SUITE_P(, StreamMessages, testing::Values(Dispatch::kAdaptive, Dispatch::kWorkers, Dispatch::kInline));

TEST_P(StreamMessages, ComeFromTheServerInOrder) {
  StartPipes();
  for (const int64_t wanted : {0, 1, 12'000}) {
    Reader<Item> in = pipes_->Down(ItemOf(wanted));
    int64_t count = 0;
    EXPECT_TRUE(Succeeded(ReadInOrder(in, &count)));
    EXPECT_EQ(count, wanted);
    EXPECT_EQ(Shown(in.Next()), "end");
  }
}

TEST_P(StreamMessages, GoToTheServer) {
  StartPipes();
  for (const int64_t last : {0, 1, 12'000}) {
    Upload<Item, Item> sum = pipes_->Up();
    for (int64_t i = 1; i <= last; ++i) ASSERT_TRUE(Succeeded(sum.Write(ItemOf(i))));
    EXPECT_EQ(sum.Finish()->number(), last * (last + 1) / 2);
  }
}

TEST_P(StreamMessages, OfAnySizeGoBothWaysAtOnce) {
  StartPipes();
  const std::vector<size_t> sizes = {0, 1, 200, 5000, 16'380, 65'536, 0, 3 << 20, 7, 70'000, 9};
  auto [out, in] = pipes_->Both();
  const std::jthread writer([&sizes, out = std::move(out)]() mutable {
    for (const size_t size : sizes) EXPECT_TRUE(Succeeded(out.Write(size > 0 ? ItemOf(1, Pattern(size)) : Item())));
    out.Close();
  });
  for (const size_t size : sizes) EXPECT_TRUE(in.Next()->value().text() == Pattern(size)) << size;
  EXPECT_EQ(Shown(in.Next()), "end");
}

TEST_P(StreamMessages, CanBeAwaited) {
  StartPipes();
  const auto relay = [](PipesProxy& pipes) -> Task<Result<Item>> {
    Reader<Item> in = pipes.Down(ItemOf(3000, Pattern(300)));
    Upload<Item, Item> sum = pipes.Up();
    while (true) {
      const Next next = co_await in.NextAsync();
      KRPC_CO_RETURN_IF_ERROR(next.status());
      if (!*next) co_return co_await sum.FinishAsync();
      KRPC_CO_RETURN_IF_ERROR(co_await sum.WriteAsync(**next));
    }
  };
  EXPECT_EQ(SyncWait(relay(*pipes_))->number(), 2999 * 3000 / 2);

  Mailbox<Result<Item>> sums;
  Spawn([](Task<Result<Item>> task, Mailbox<Result<Item>>& to) -> Task<> { to.Push(co_await task); }(relay(*pipes_),
                                                                                                     sums));
  EXPECT_EQ(sums.Pop()->number(), 2999 * 3000 / 2);
}

using Streams = PipesTest;

TEST_F(Streams, AMessageNeedsNoOtherBehindItToBeSent) {
  StartPipes();
  auto [out, in] = pipes_->Both();
  for (int round = 0; round < 300; ++round) {
    for (int i = 0; i <= round % 3; ++i) ASSERT_TRUE(Succeeded(out.Write(ItemOf(i))));
    for (int i = 0; i <= round % 3; ++i) ASSERT_EQ(Shown(in.Next()), std::to_string(i));
  }
}

TEST_F(Streams, AHandlerMayUseTheBlockingForms) {
  handlers_.both = [](Reader<Item> in, Writer<Item> out, RpcContext*) -> Task<Status> {
    int64_t count = 0;
    KRPC_CO_RETURN_IF_ERROR(ReadInOrder(in, &count));
    for (int64_t i = 0; i < count; ++i) KRPC_CO_RETURN_IF_ERROR(out.Write(ItemOf(i, Pattern(1000))));
    co_return Status::OK();
  };
  StartPipes();
  auto [out, in] = pipes_->Both();
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(Succeeded(out.Write(ItemOf(i, Pattern(1000)))));
  out.Close();
  int64_t count = 0;
  EXPECT_TRUE(Succeeded(ReadInOrder(in, &count)));
  EXPECT_EQ(count, 1000);
}

TEST_F(Streams, AnIoThreadMayNotBlock) {
  StartPipes();
  Duplex<Item, Item> stream = OpenMirror();
  Mailbox<Status> outcome;
  client_->io_threads()->Execute([&] { outcome.Push(stream.reader.Next().status()); });
  EXPECT_TRUE(Failed(outcome.Pop(), StatusCode::kIllegalState, "co_await"));
}

TEST_F(Streams, SidecarsStayWithTheirMessageAndMayBeKept) {
  StartPipes();
  auto [out, in] = pipes_->Both();
  std::vector<std::vector<Sidecar>> kept(40);
  for (unsigned i = 0; i < kept.size(); ++i) {
    std::string borrowed = Pattern(10, i);
    const std::vector sidecars = {Sidecar::FromString(Pattern(100'000, i)), Sidecar(),
                                  Sidecar::Borrow(borrowed.data(), 10)};
    ASSERT_TRUE(Succeeded(out.Write(ItemOf(i), sidecars)));
    borrowed.assign(10, 'x');
    ASSERT_TRUE(Succeeded(out.Write(ItemOf(-1))));
    ASSERT_EQ(Shown(in.Next(&kept[i])), std::to_string(i));
    std::vector<Sidecar> none(1);
    ASSERT_EQ(Shown(in.Next(&none)), "-1");
    EXPECT_TRUE(none.empty());
  }
  for (unsigned i = 0; i < kept.size(); ++i) {
    ASSERT_EQ(kept[i].size(), 3U);
    EXPECT_TRUE(kept[i][0].view() == Pattern(100'000, i) && kept[i][1].empty() && kept[i][2].view() == Pattern(10, i));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(kept[i][0].data()) % kSidecarAlignment, 0U);
  }
}

TEST_F(Streams, ASidecarIsSentFromWhereItIs) {
  handlers_.up = [this](Reader<Item> in, Item* response, RpcContext*) -> Task<Status> {
    KRPC_CO_RETURN_IF_ERROR(co_await handlers_.go.Wait());
    std::vector<Sidecar> sidecars;
    KRPC_CO_RETURN_IF_ERROR((co_await in.NextAsync(&sidecars)).status());
    response->set_text(std::string(sidecars.at(0).view()));
    co_return Status::OK();
  };
  StartPipes();
  std::string bytes = "early";
  Gate released;
  Upload<Item, Item> upload = pipes_->Up();
  ASSERT_TRUE(Succeeded(upload.Write({}, std::vector{Sidecar::Wrap(bytes.data(), 5, [&] { released.Open(); })})));
  bytes.replace(0, 5, "later");  // Nothing is sent until the handler reads.
  EXPECT_FALSE(released.is_open());
  handlers_.go.Set();
  EXPECT_EQ(upload.Finish()->text(), "later");
  released.Wait();
}

TEST_F(Streams, MessagesThatFitTheFrameLimitArriveHoweverTheyAreBatched) {
  server_options_.max_frame_bytes = 1024;
  StartPipes();
  Upload<Item, Item> sum = pipes_->Up();
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(Succeeded(sum.Write(ItemOf(1, Pattern(500)))));
  EXPECT_EQ(sum.Finish()->number(), 1000);

  for (const size_t size : {2000, 200'000}) {
    Upload<Item, Item> large = pipes_->Up();
    std::ignore = large.Write(ItemOf(1, Pattern(size)));
    EXPECT_TRUE(Failed(large.Finish(), StatusCode::kRemoteError, "max_frame_bytes"));
  }
}

TEST_F(Streams, AMessageThatCannotBeSentOrReadFailsItsStreamOnly) {
  client_options_.max_frame_bytes = 100'000;
  handlers_.down = [](const Item*, Writer<Item> out, RpcContext*) -> Task<Status> {
    co_return co_await out.WriteAsync(ItemOf(0, Pattern(200'000)));
  };
  StartPipes();
  Duplex<Item, Item> other = OpenMirror();
  EXPECT_TRUE(Failed(pipes_->Down({}).Next(), StatusCode::kIOError, "too large for this client"));
  EXPECT_TRUE(Failed(pipes_->Up().Write(ItemOf(0, Pattern(200'000))), StatusCode::kInvalidArgument, "max_frame_bytes"));

  auto [out, in] = pipes_->Wholes();
  Whole whole;
  whole.set_value(1);
  EXPECT_TRUE(Succeeded(out.Write(whole)));
  EXPECT_EQ(in.Next()->value().value(), 1);
  EXPECT_TRUE(Failed(out.Write(Whole()), StatusCode::kInvalidArgument, "lacks required fields"));
  EXPECT_FALSE(out.Write(whole).ok());
  EXPECT_TRUE(Failed(in.Next(), StatusCode::kInvalidArgument, "lacks required fields"));

  EXPECT_TRUE(Succeeded(other.writer.Write(ItemOf(5))));
  EXPECT_EQ(Shown(other.reader.Next()), "5");
}

}  // namespace
}  // namespace krpc::test
