#include <gmock/gmock.h>
#include <krpc/stats.h>

#include <algorithm>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

template <typename Stats>
typename Stats::Method RowOf(const Stats& stats, std::string_view method) {
  const auto found = std::ranges::find(stats.methods, method, &MethodStats::method);
  if (found == stats.methods.end()) throw std::runtime_error("there is no row for " + std::string(method));
  return *found;
}

Duration Total(const TimeHistogram& times) { return std::chrono::round<Duration>(times.sum); }

std::vector<std::string> TextsOf(const ServerStats::Call& call) {
  std::vector<std::string> texts;
  texts.reserve(call.trace.size());
  for (const ServerStats::TraceLine& line : call.trace) texts.push_back(line.text);
  return texts;
}

class StatsTest : public RpcTest {
 protected:
  StatsTest() { server_options_.collect_metrics = client_options_.collect_metrics = true; }

  ServerStats::Method Served(std::string_view method) const { return RowOf(server_->GetStats(), method); }
  ClientStats::Method Called(std::string_view method) const { return RowOf(client_->GetStats(), method); }

  void HoldFor(Duration time) {
    Call call = proxy_->HoldAsync(Text(), {.timeout = 1h});
    const CallHandle handle = service_->held.Pop();
    clock_->Advance(time);
    handle->RespondSuccess();
    EXPECT_TRUE(Succeeded(call.Get()));
  }

  std::vector<Duration> SlowTimes() const {
    std::vector<Duration> times;
    for (const ServerStats::Call& call : server_->GetStats().slow_calls)
      times.push_back(*call.answered - call.received);
    return times;
  }

  Status CallByName(std::string_view service, const std::string& method) {
    const internal::Channel channel(*client_, server_->address(), {}, service);
    return channel.Call<Response>(method.c_str(), Text(), {}).status();
  }
};

TEST_F(StatsTest, BothEndsCountCallsAndTheBytesOfMessagesAndSidecars) {
  Start();
  const Sidecar sidecar = Sidecar::FromString(Pattern(1000));
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text("abc"))));
  EXPECT_TRUE(Succeeded(proxy_->EchoAsync(Text("abcdefgh"), {.sidecars = {&sidecar, 1}}).Get()));
  for (const MethodStats& echo : {MethodStats(Served("Echo")), MethodStats(Called("Echo"))}) {
    EXPECT_EQ(echo.service, "krpc.test.TestService");
    EXPECT_EQ(echo.calls, 2);
    EXPECT_EQ(echo.request_bytes, 5 + 10 + 1000);
    EXPECT_EQ(echo.response_bytes, 5 + 10 + 1000);
    EXPECT_THAT(echo.errors, IsEmpty());
  }
  EXPECT_EQ(Served("Ping").calls, 0);
}

TEST_F(StatsTest, QueueTimeAndHandlerTimeAddUpToTheLatency) {
  service_options_.threads = 1;
  Start();
  Call first = proxy_->BlockAsync(Text());
  service_->started.Pop();
  Call second = proxy_->HoldAsync(Text());
  Sync();
  clock_->Advance(3s);
  service_->gate.Open();
  const CallHandle handle = service_->held.Pop();
  clock_->Advance(40ms);
  handle->RespondSuccess();
  EXPECT_TRUE(Succeeded(first.Get()));
  EXPECT_TRUE(Succeeded(second.Get()));

  EXPECT_EQ(Total(Served("Hold").queue_time), 3s);
  EXPECT_EQ(Total(Served("Hold").handler_time), 40ms);
  EXPECT_EQ(Served("Hold").handler_time.QuantileBound(0.99), 50ms);
  EXPECT_EQ(Total(Served("Block").queue_time), 0s);
  EXPECT_EQ(Total(Served("Block").handler_time), 3s);
  EXPECT_EQ(Total(Called("Hold").latency), 3040ms);
}

TEST_F(StatsTest, ErrorsAreCountedByKind) {
  server_options_.max_calls_per_connection = 1;
  Start();
  service_->SetHandler([](auto*, auto*, RpcContext* context) { context->RespondFailure(Status::NotFound("no t")); });
  EXPECT_FALSE(proxy_->Run(Text()).ok());
  EXPECT_EQ(Served("Run").last_error, "application: Not found: no t");
  // As from a peer that is newer, or that lies.
  service_->SetHandler([](auto*, auto*, RpcContext* context) {
    context->RespondRpcFailure(static_cast<RpcErrorCode>(12345), Status::Aborted(std::string(100'000, 'x')));
  });
  EXPECT_FALSE(proxy_->Run(Text()).ok());
  Call held = proxy_->HoldAsync(Text(), {.timeout = 1s});
  const CallHandle handle = service_->held.Pop();
  EXPECT_LT(Called("Run").last_error.size(), 400);
  EXPECT_FALSE(proxy_->Run(Text()).ok());
  clock_->Advance(1s);
  EXPECT_FALSE(held.Get().ok());

  const auto expected = ElementsAre(Pair("application", 1), Pair("other", 1), Pair("server_too_busy", 1));
  EXPECT_THAT(Served("Run").errors, expected);
  EXPECT_THAT(Called("Run").errors, expected);
  EXPECT_EQ(Served("Run").calls, 3);
  EXPECT_EQ(Served("Run").handler_time.count(), 2);
  EXPECT_THAT(Called("Hold").errors, ElementsAre(Pair("timed_out", 1)));
  EXPECT_EQ(Total(Called("Hold").latency), 1s);
}

TEST_F(StatsTest, ACallThatIsRetriedCountsOnceForItsClient) {
  Start();
  service_->SetHandler([this](auto*, auto*, RpcContext* context) {
    if (service_->runs > 2) return context->RespondSuccess();
    context->RespondRpcFailure(RpcErrorCode::kServerTooBusy, Status::ServiceUnavailable("later"));
  });
  TestServiceProxy retrying(*client_, server_->address(), {.retry = RetryPolicy()});
  Mailbox<Reply> replies;
  retrying.RunAsync(Text("abc"), {.timeout = kNoTimeout}).Then([&](Reply reply) { replies.Push(std::move(reply)); });
  WaitUntil("the retries", [&] {
    if (service_->runs > 0) clock_->Advance(20ms);
    return replies.size() == 1;
  });
  EXPECT_TRUE(Succeeded(replies.Pop()));
  EXPECT_EQ(Served("Run").calls, 3);
  EXPECT_EQ(Called("Run").calls, 1);
  EXPECT_EQ(Called("Run").request_bytes, 5);
  EXPECT_THAT(Called("Run").errors, IsEmpty());
  EXPECT_GE(Total(Called("Run").latency), 30ms);
}

TEST_F(StatsTest, NamesThatPeersInventAddNoRows) {
  Start();
  const size_t rows = server_->GetStats().methods.size();
  for (int i = 0; i < 600; ++i) EXPECT_FALSE(CallByName("krpc.test.TestService", "M" + std::to_string(i)).ok());
  EXPECT_FALSE(CallByName("no.Such", "Echo").ok());

  EXPECT_EQ(server_->GetStats().methods.size(), rows);
  EXPECT_THAT(Served(MethodStats::kOther).errors, ElementsAre(Pair("no_such_method", 600), Pair("no_such_service", 1)));
  EXPECT_EQ(client_->GetStats().methods.size(), 513);
  EXPECT_EQ(Called("M511").calls, 1);
  EXPECT_EQ(Called(MethodStats::kOther).calls, 601 - 512);
}

TEST_F(StatsTest, CallsInFlightAreListedOldestFirstWithTheirTraces) {
  client_options_.user = "ann";
  Start();
  std::vector<Call> calls;
  std::vector<CallHandle> handles;
  for (const char* name : {"first", "second", "third"}) {
    calls.push_back(proxy_->HoldAsync(Text()));
    handles.push_back(service_->held.Pop());
    clock_->Advance(1s);
    handles.back()->Trace(name);
  }
  const ServerStats stats = server_->GetStats(/*max_listed=*/2);
  ASSERT_EQ(stats.calls_in_flight.size(), 2);
  const ServerStats::Call& oldest = stats.calls_in_flight[0];
  EXPECT_THAT(TextsOf(oldest), ElementsAre("first"));
  EXPECT_THAT(TextsOf(stats.calls_in_flight[1]), ElementsAre("second"));
  EXPECT_EQ(oldest.user, "ann");
  EXPECT_EQ(stats.taken - oldest.received, 3s);
  EXPECT_EQ(oldest.trace[0].time - oldest.received, 1s);
  EXPECT_EQ(oldest.deadline - oldest.received, 30s);
  EXPECT_EQ(RowOf(stats, "Hold").calls_in_flight, 3);
  ASSERT_EQ(stats.connections.size(), 1);
  EXPECT_EQ(stats.connections[0].remote_address, handles[0]->remote_address());
  EXPECT_EQ(stats.connections[0].calls, 3);
  EXPECT_EQ(client_->GetStats().calls_in_flight, 3);
  EXPECT_THAT(server_->GetStats(0).calls_in_flight, IsEmpty());

  // A call that is held for a caller who has gone still shows.
  client_ = nullptr;
  WaitUntil("the connection to close", [&] { return server_->GetStats().connection_count == 0; });
  EXPECT_EQ(server_->GetStats().open_calls, 3);
  handles.clear();
  WaitUntil("the calls to end", [&] { return server_->GetStats().open_calls == 0; });
}

TEST_F(StatsTest, AConnectionHasNoUserWhileItNegotiates) {
  StartServer();
  const RawSocket silent = RawSocket::Connected(server_->address());
  WaitUntil("the connection", [&] { return !server_->GetStats().connections.empty(); });
  EXPECT_FALSE(server_->GetStats().connections[0].user);
}

TEST_F(StatsTest, AMethodKeepsItsSlowestCallAndASampleOfTheLatest) {
  server_options_.slow_calls = {.threshold = 100ms, .kept_per_method = 3, .sampling_interval = 10s};
  Start();
  HoldFor(99ms);
  EXPECT_THAT(SlowTimes(), IsEmpty());
  HoldFor(200ms);
  HoldFor(150ms);  // Too soon.
  HoldFor(900ms);  // As soon, but the slowest.
  EXPECT_THAT(SlowTimes(), ElementsAre(900ms, 200ms));
  for (const Duration time : {101ms, 102ms, 103ms, 104ms}) {
    clock_->Advance(10s);
    HoldFor(time);
  }
  EXPECT_THAT(SlowTimes(), ElementsAre(104ms, 103ms, 900ms));
}

TEST_F(StatsTest, ALongTraceKeepsItsEnds) {
  Start();
  Call call = proxy_->HoldAsync(Text());
  const CallHandle handle = service_->held.Pop();
  for (int i = 0; i < 100; ++i) handle->Trace(std::to_string(i));
  handle->Trace(std::string(299, 'x') + "é and more");
  clock_->Advance(1s);
  handle->RespondFailure(Status::IOError("the disk is full"));
  EXPECT_FALSE(call.Get().ok());

  const ServerStats::Call slow = server_->GetStats().slow_calls.at(0);
  const std::vector<std::string> texts = TextsOf(slow);
  ASSERT_EQ(texts.size(), 33);
  EXPECT_THAT(std::span(texts).subspan(15, 3), ElementsAre("15", "(lines left out: 69)", "85"));
  EXPECT_EQ(texts.back(), std::string(299, 'x') + "...");
  EXPECT_THAT(slow.error, HasSubstr("the disk is full"));
}

TEST_F(StatsTest, WithoutMetricsOnlyConnectionsAndCallsInFlightShow) {
  server_options_.collect_metrics = client_options_.collect_metrics = false;
  Start();
  HoldFor(1s);
  Call call = proxy_->HoldAsync(Text());
  const CallHandle handle = service_->held.Pop();
  handle->Trace("unseen");
  const ServerStats stats = server_->GetStats();
  EXPECT_THAT(stats.methods, IsEmpty());
  EXPECT_THAT(stats.slow_calls, IsEmpty());
  EXPECT_THAT(stats.calls_in_flight.at(0).trace, IsEmpty());
  EXPECT_THAT(client_->GetStats().methods, IsEmpty());
  EXPECT_TRUE(client_->GetStats().connections.at(0).established);
}

TEST_F(StatsTest, NoCallIsLostWhileSnapshotsAreTaken) {
  server_options_.slow_calls = {.threshold = 0s, .sampling_interval = 0s};
  Start();
  service_->SetHandler([](auto*, auto*, RpcContext* context) {
    context->Trace("running");
    context->RespondSuccess();
  });
  std::atomic<int> running = 4;
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([&, i] {
      TestServiceProxy proxy(*client_, server_->address(), {.plane = std::to_string(i)});
      for (int n = 0; n < 200; ++n) EXPECT_TRUE(Succeeded(proxy.Run(Text("a"))));
      --running;
    });
  }
  while (running > 0) {
    EXPECT_LE(server_->GetStats().calls_in_flight.size(), 4);
    EXPECT_LE(client_->GetStats().calls_in_flight, 4);
  }
  EXPECT_EQ(Served("Run").calls, 800);
  EXPECT_EQ(Called("Run").calls, 800);
  EXPECT_EQ(Called("Run").request_bytes, 2400);
}

TEST_F(StatsTest, AServerSaysItsStateAndItsServices) {
  server_ = NewServer();
  EXPECT_EQ(server_->state(), ServerState::kSettingUp);
  EXPECT_THAT(server_->service_names(), ElementsAre("krpc.test.TestService"));
  EXPECT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
  EXPECT_EQ(server_->state(), ServerState::kServing);
  server_->Shutdown();
  EXPECT_EQ(server_->state(), ServerState::kStopping);
}

}  // namespace
}  // namespace krpc::test
