// How a stream ends, and that a failure never looks like the end.
#include <future>
#include <stdexcept>

#include "pipes_fixture.h"

namespace krpc::test {
namespace {

using StreamEnd = PipesTest;

TEST_F(StreamEnd, AFailureFollowsTheMessagesBeforeIt) {
  handlers_.down = [](const Item* request, Writer<Item> out, RpcContext*) -> Task<Status> {
    for (int i = 0; i < 5000; ++i) KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(ItemOf(i)));
    if (request->number() == 1) throw std::runtime_error("thrown on purpose");
    co_return Status::NotFound("no more");
  };
  StartPipes();
  for (const int throws : {0, 1}) {
    Reader<Item> in = pipes_->Down(ItemOf(throws));
    int64_t count = 0;
    const Status status = ReadInOrder(in, &count);
    EXPECT_EQ(count, 5000);
    ASSERT_TRUE(Failed(status, RpcErrorCode::kApplication, Execution::kRan));
    EXPECT_EQ(status.remote_error()->cause().IsNotFound(), throws == 0);
    EXPECT_EQ(Shown(in.Next()), status.ToString());
  }
}

TEST_F(StreamEnd, AHandlerMayAnswerBeforeItsCallerHasFinished) {
  handlers_.up = [](Reader<Item> in, Item* response, RpcContext*) -> Task<Status> {
    *response = (co_await in.NextAsync())->value();
    co_return response->number() == 0 ? Status::OK() : Status::InvalidArgument("not that one");
  };
  StartPipes();
  for (const int fails : {0, 1}) {
    Upload<Item, Item> upload = pipes_->Up();
    Status written;
    while (written.ok()) written = upload.Write(ItemOf(fails, Pattern(1000)));
    const Result<Item> response = upload.Finish();
    EXPECT_TRUE(fails ? Failed(written, StatusCode::kRemoteError, "not that one")
                      : Failed(written, StatusCode::kAborted));
    EXPECT_TRUE(fails ? Failed(response, StatusCode::kRemoteError, "not that one") : Succeeded(response));
  }
}

TEST_F(StreamEnd, DroppingEitherEndOrCancellingFailsTheHandlersRead) {
  StartPipes();
  std::stop_source stop;
  const std::stop_token token = stop.get_token();
  const std::vector<std::function<void(Duplex<Item, Item>&)>> ways = {
      [](auto& stream) { const auto dropped = std::move(stream.writer); },
      [](auto& stream) { const auto dropped = std::move(stream.reader); },
      [](auto& stream) { stream.reader.Cancel(); },
      [&](auto&) { stop.request_stop(); },
  };
  for (const auto& way : ways) {
    Duplex<Item, Item> stream = OpenMirror({.stop_token = &token});
    way(stream);
    EXPECT_TRUE(Failed(handlers_.ended.Pop(), StatusCode::kAborted, "cancelled"));
    EXPECT_FALSE(stream.reader.Next().ok());
    EXPECT_FALSE(stream.writer.Write({}).ok());
  }
}

TEST_F(StreamEnd, EachSideHearsTheOthersReason) {
  handlers_.down = [this](const Item*, Writer<Item> out, RpcContext* context) -> Task<Status> {
    out.Cancel(Status::IOError("the disk is gone"));
    std::ignore = co_await WithStopToken(context->stop_token(), handlers_.never.Wait());
    co_return Status::OK();
  };
  StartPipes();
  Duplex<Item, Item> stream = OpenMirror();
  stream.writer.Cancel(Status::NotFound("the file is gone"));
  EXPECT_TRUE(Failed(handlers_.ended.Pop(), StatusCode::kAborted, "Not found: the file is gone"));
  EXPECT_TRUE(Failed(stream.reader.Next(), StatusCode::kNotFound, "the file is gone"));

  EXPECT_TRUE(Failed(pipes_->Down({}).Next(), RpcErrorCode::kApplication, Execution::kRan, "the disk is gone"));
  EXPECT_TRUE(Succeeded(handlers_.ended.Pop()));
}

TEST_F(StreamEnd, CancellingWakesAReaderAndAWriterThatWait) {
  handlers_.both = [this](Reader<Item>, Writer<Item> out, RpcContext*) -> Task<Status> {
    KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync({}));
    co_return co_await handlers_.go.Wait();
  };
  StartPipes();
  Duplex<Item, Item> stream = pipes_->Both();
  ASSERT_EQ(Shown(stream.reader.Next()), "0");
  auto read = std::async(std::launch::async, [&] { return stream.reader.Next().status(); });
  auto write = std::async(std::launch::async, [&] {
    while (true) KRPC_RETURN_IF_ERROR(stream.writer.Write(ItemOf(0, Pattern(1000))));
  });
  ASSERT_TRUE(ManualClock::WaitUntilIdle());
  stream.writer.Cancel();
  EXPECT_TRUE(Failed(read.get(), StatusCode::kAborted));
  EXPECT_TRUE(Failed(write.get(), StatusCode::kAborted));
}

TEST_F(StreamEnd, AHandlerThatDropsItsReaderFailsItsCallersWritesAndMayGoOn) {
  handlers_.both = [this](Reader<Item> in, Writer<Item> out, RpcContext*) -> Task<Status> {
    { const Reader<Item> dropped = std::move(in); }
    KRPC_CO_RETURN_IF_ERROR(co_await handlers_.go.Wait());
    co_return co_await out.WriteAsync(ItemOf(7));
  };
  StartPipes();
  auto [out, in] = pipes_->Both();
  Status written;
  while (written.ok()) written = out.Write(ItemOf(0, Pattern(1000)));
  EXPECT_TRUE(Failed(written, StatusCode::kAborted, "stopped reading"));
  handlers_.go.Set();
  EXPECT_EQ(Shown(in.Next()), "7");
  EXPECT_EQ(Shown(in.Next()), "end");
}

TEST_F(StreamEnd, TheLossOfEitherProcessFailsTheOther) {
  StartPipes();
  Duplex<Item, Item> first = OpenMirror();
  client_->Shutdown();
  EXPECT_TRUE(Failed(first.reader.Next(), StatusCode::kAborted, "shut down"));
  EXPECT_FALSE(handlers_.ended.Pop().ok());
  EXPECT_TRUE(Failed(pipes_->Up().Finish(), StatusCode::kAborted, Execution::kNotRun));

  StartClient(server_->address());
  pipes_.emplace(*client_, server_->address());
  Duplex<Item, Item> second = OpenMirror();
  server_ = nullptr;
  EXPECT_FALSE(second.reader.Next().ok());
  EXPECT_FALSE(handlers_.ended.Pop().ok());
}

TEST_F(StreamEnd, ThereIsNoTimeLimitUnlessOneIsSet) {
  proxy_options_.retry = RetryPolicy{.attempt_timeout = 1s};
  client_options_.ping_timeout = kNoTimeout;  // Or the clock would stop for each ping.
  StartPipes();
  Duplex<Item, Item> endless = OpenMirror();
  Duplex<Item, Item> limited = OpenMirror({.timeout = 2h});
  ASSERT_TRUE(clock_->RunFor(119min));
  EXPECT_EQ(handlers_.ended.size(), 0U);
  clock_->Advance(1min);
  EXPECT_THAT(Shown(limited.reader.Next()), testing::HasSubstr("Timed out"));
  EXPECT_FALSE(handlers_.ended.Pop().ok());
  EXPECT_TRUE(Succeeded(endless.writer.Write(ItemOf(1))));
  EXPECT_EQ(Shown(endless.reader.Next()), "1");
}

TEST_F(StreamEnd, EitherSideMayLimitIdleness) {
  pipes_options_.methods["Both"].idle_timeout = 10s;
  StartPipes();
  for (const TimeLimit callers : {TimeLimit(5s), TimeLimit(kNoTimeout)}) {
    const Duration limit = std::min<Duration>(callers, 10s);
    Duplex<Item, Item> stream = OpenMirror({.idle_timeout = callers});
    for (int i = 0; i < 3; ++i) {
      ASSERT_TRUE(clock_->RunFor(limit - 1s));
      ASSERT_TRUE(Succeeded(stream.writer.Write(ItemOf(i))));
      ASSERT_EQ(Shown(stream.reader.Next()), std::to_string(i));
    }
    clock_->Advance(limit);
    EXPECT_THAT(Shown(stream.reader.Next()), testing::ContainsRegex("Timed out.*idle_timeout"));
    EXPECT_THAT(handlers_.ended.Pop().ToString(), testing::HasSubstr("idle_timeout"));
  }
}

TEST_F(StreamEnd, AStoppedReadLosesNothingAndAStoppedWriteCancels) {
  handlers_.up = [this](Reader<Item>, Item*, RpcContext*) -> Task<Status> { co_return co_await handlers_.go.Wait(); };
  StartPipes();
  Duplex<Item, Item> stream = OpenMirror();
  Upload<Item, Item> upload = pipes_->Up();
  ASSERT_TRUE(Succeeded(upload.Write(ItemOf(0, Pattern(100'000)))));
  auto waited = std::async(std::launch::async, [&] {
    return SyncWait(WithTimeout(*client_->io_threads(), 1s, WhenAll(stream.reader.NextAsync(), upload.WriteAsync({}))));
  });
  ASSERT_TRUE(clock_->RunFor(1s));
  const auto [read, written] = waited.get();
  EXPECT_TRUE(Failed(read, StatusCode::kTimedOut));
  EXPECT_TRUE(Failed(written, StatusCode::kTimedOut));
  EXPECT_TRUE(Failed(upload.Finish(), StatusCode::kAborted));
  EXPECT_TRUE(Succeeded(stream.writer.Write(ItemOf(1))));
  EXPECT_EQ(Shown(stream.reader.Next()), "1");
}

// Or a task whose peer always keeps up could never be stopped.
TEST_F(StreamEnd, AStoppedTaskNeitherReadsNorWritesEvenIfItNeedNotWait) {
  StartPipes();
  std::stop_source stop;
  stop.request_stop();
  Reader<Item> in = pipes_->Down(ItemOf(1000));
  ASSERT_TRUE(ManualClock::WaitUntilIdle());
  for (int i = 0; i < 1000; ++i) {
    ASSERT_TRUE(Failed(SyncWait(WithStopToken(stop.get_token(), in.NextAsync())), StatusCode::kAborted)) << i;
    ASSERT_EQ(Shown(in.Next()), std::to_string(i));
  }
  EXPECT_EQ(Shown(SyncWait(WithStopToken(stop.get_token(), in.NextAsync()))), "end");

  Upload<Item, Item> upload = pipes_->Up();
  EXPECT_TRUE(Failed(SyncWait(WithStopToken(stop.get_token(), upload.WriteAsync({}))), StatusCode::kAborted));
  EXPECT_TRUE(Failed(upload.Finish(), StatusCode::kAborted));
}

TEST_F(StreamEnd, AReaderThatIsWorkingThroughWhatHasComeIsNotIdle) {
  StartPipes();
  Reader<Item> in = pipes_->Down(ItemOf(INT64_MAX), {.idle_timeout = 10s});
  for (int i = 0; i < 12'000; ++i) {
    if (i % 100 == 1) {  // Not before the first, when the handshake would time out.
      clock_->Advance(6s);
      Settle(*client_->io_threads());
    }
    ASSERT_EQ(Shown(in.Next()), std::to_string(i));
  }
}

TEST_F(StreamEnd, AFailureSaysThatTheMethodRanOnceItsHandlerHasBeenHeardFrom) {
  handlers_.down = [this](const Item* request, Writer<Item> out, RpcContext* context) -> Task<Status> {
    if (request->number() > 0) KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync({}));
    if (request->number() < 2) co_return co_await handlers_.go.Wait();
    context->RespondRedirect(server_->address());
    co_return Status::OK();
  };
  StartPipes();
  Reader<Item> silent = pipes_->Down(ItemOf(0), {.timeout = 2s});
  Reader<Item> late = pipes_->Down(ItemOf(1), {.timeout = 2s});
  Reader<Item> cancelled = pipes_->Down(ItemOf(1));
  Reader<Item> redirected = pipes_->Down(ItemOf(2));
  for (Reader<Item>* in : {&late, &cancelled, &redirected}) ASSERT_EQ(Shown(in->Next()), "0");
  ASSERT_TRUE(ManualClock::WaitUntilIdle());
  cancelled.Cancel();
  clock_->Advance(2s);
  EXPECT_TRUE(Failed(silent.Next(), StatusCode::kTimedOut, Execution::kMayHaveRun, "no answer in 2 s"));
  EXPECT_TRUE(Failed(late.Next(), StatusCode::kTimedOut, Execution::kRan, "the stream did not end in 2 s"));
  EXPECT_TRUE(Failed(cancelled.Next(), StatusCode::kAborted, Execution::kRan));
  EXPECT_TRUE(Failed(redirected.Next(), RpcErrorCode::kUnavailable, Execution::kRan));

  Reader<Item> ended = pipes_->Down(ItemOf(2));
  ASSERT_TRUE(ManualClock::WaitUntilIdle());
  ended.Cancel();
  EXPECT_EQ(ended.Next().status().execution(), Execution::kRan);
}

TEST_F(StreamEnd, AWatchAndAHeldCallEndCleanlyWhenADrainBegins) {
  handlers_.both = [](Reader<Item> in, Writer<Item> out, RpcContext* context) -> Task<Status> {
    std::ignore = co_await WithStopToken(context->drain_token(), in.NextAsync());
    co_return co_await out.WriteAsync(ItemOf(9));
  };
  StartPipes();
  Duplex<Item, Item> left = pipes_->Both();
  Duplex<Item, Item> watch = pipes_->Both();
  PendingCall<Item> held = pipes_->OnceAsync(ItemOf(1, "hold"));
  for (int i = 0; i < 3; ++i) std::ignore = handlers_.started.Pop();
  left.reader.Cancel();
  EXPECT_FALSE(handlers_.ended.Pop().ok());

  EXPECT_TRUE(server_->Shutdown(kNoTimeout));
  EXPECT_TRUE(Succeeded(held.Get()));
  EXPECT_EQ(Shown(watch.reader.Next()), "9");
  EXPECT_EQ(Shown(watch.reader.Next()), "end");
}

TEST_F(StreamEnd, IsRetriedOnlyUntilItsHandlerHasReadOrWritten) {
  clock_ = nullptr;
  proxy_options_.retry = RetryPolicy{.max_attempts = 5, .initial_backoff = 1ms};
  std::atomic<int> attempts = 0;
  handlers_.both = [&](Reader<Item> in, Writer<Item> out, RpcContext* context) -> Task<Status> {
    if (++attempts == 3) KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync((co_await in.NextAsync())->value()));
    context->RespondRpcFailure(RpcErrorCode::kServerTooBusy, Status::ServiceUnavailable("not now"));
    co_return Status::OK();
  };
  StartPipes();
  Duplex<Item, Item> stream = OpenMirror();
  EXPECT_TRUE(Failed(stream.reader.Next(), RpcErrorCode::kServerTooBusy, Execution::kRan));
  EXPECT_EQ(attempts, 3);
}

}  // namespace
}  // namespace krpc::test
