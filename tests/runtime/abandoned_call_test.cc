// Calls that a handler has not answered, and whose callers have gone.
#include <krpc/stats.h>

#include "support/fixture.h"
#include "support/log_watch.h"

namespace krpc::test {
namespace {

class AbandonedCallTest : public RpcTest {
 protected:
  AbandonedCallTest() {
    server_options_.max_memory_bytes = 8 << 20;
    service_->SetHandler([this](const Request*, Response*, RpcContext* context) { forgotten_.Push(context); });
    Start();
  }

  void AdvanceUntil(const std::function<bool(const ServerStats&)>& holds) {
    WaitUntil("the calls are abandoned", [&] {
      clock_->Advance(100ms);
      return holds(server_->GetStats());
    });
  }

  static bool NothingCounts(const ServerStats& stats) { return stats.open_calls == 0 && stats.memory_bytes == 0; }

  const std::vector<Sidecar> large_{Sidecar::FromString(Pattern(1 << 20))};
  Mailbox<RpcContext*> forgotten_;
};

TEST_F(AbandonedCallTest, TheyLockOutOnlyTheirOwnMethodAndStayValid) {
  std::vector<RpcContext*> contexts;
  for (int i = 0; i < 4; ++i) {
    std::ignore = proxy_->RunAsync(Text(), {.timeout = 2s, .sidecars = large_});
    contexts.push_back(forgotten_.Pop());
  }
  EXPECT_TRUE(Failed(proxy_->Echo(Text(), {.timeout = 4ms, .sidecars = large_}), RpcErrorCode::kServerTooBusy,
                     Execution::kNotRun, "memory"));
  AdvanceUntil(NothingCounts);
  EXPECT_TRUE(Succeeded(proxy_->Echo(Text(), {.sidecars = large_})));
  EXPECT_TRUE(Failed(proxy_->Run(Text()), RpcErrorCode::kServerTooBusy, Execution::kNotRun, "unanswered"));

  EXPECT_TRUE(contexts[0]->GetInboundSidecar(0)->view() == large_[0].view());
  contexts[1]->DiscardTransfer();
  for (RpcContext* context : contexts) context->RespondSuccess();
  Call again = proxy_->RunAsync(Text());
  forgotten_.Pop()->RespondSuccess();
  EXPECT_TRUE(Succeeded(again.Get()));
  AdvanceUntil(NothingCounts);
}

TEST_F(AbandonedCallTest, ACallCountsForAsLongAsItsCallerWaits) {
  for (const bool cancels : {true, false}) {
    StartClient(server_->address());
    Call call = proxy_->RunAsync(Text(), {.timeout = kNoTimeout});
    RpcContext* const context = forgotten_.Pop();
    clock_->Advance(1h);
    Settle(*server_->io_threads());
    EXPECT_EQ(server_->GetStats().open_calls, 1);
    cancels ? call.Cancel() : client_->Shutdown();
    AdvanceUntil(NothingCounts);
    if (!cancels) {
      EXPECT_TRUE(server_->Shutdown(kNoTimeout));
    }
    context->RespondSuccess();
  }
}

TEST_F(AbandonedCallTest, ADrainStillWaitsForAHandle) {
  std::ignore = proxy_->HoldAsync(Text(), {.timeout = 1s, .sidecars = large_});
  CallHandle handle = service_->held.Pop();
  AdvanceUntil([](const ServerStats& stats) { return stats.memory_bytes == 0; });
  EXPECT_EQ(server_->GetStats().open_calls, 1);
  handle = {};
  AdvanceUntil(NothingCounts);
}

TEST_F(AbandonedCallTest, TheFirstOfAMethodIsLogged) {
  LogWatch log;
  std::ignore = proxy_->RunAsync(Text(), {.timeout = 1s});
  RpcContext* const context = forgotten_.Pop();
  AdvanceUntil(NothingCounts);
  context->RespondSuccess();
  EXPECT_THAT(log.lines.Pop(), testing::HasSubstr("krpc.test.TestService.Run has not answered"));
}

}  // namespace
}  // namespace krpc::test
