#include "parsing/allocations.h"
#include "support/fixture.h"

namespace krpc::test {
namespace {

using OutOfMemoryTest = RpcTest;

// Fails each allocation in turn that the runtime's own threads make for a few calls, on either side.
TEST_F(OutOfMemoryTest, OneFailedAllocationLeavesNoConnectionDeafAndNoCallOpen) {
  clock_ = nullptr;
  Start();
  // These are large enough not to be recycled, and one is written in several steps.
  const std::vector sidecars{Sidecar::FromString(Pattern(3000)), Sidecar::FromString(Pattern(30'000))};
  const Request request = Text(Pattern(5000));
  bool has_failed = true;
  int64_t nth = 1;
  for (; has_failed; ++nth) {
    SCOPED_TRACE(nth);
    ASSERT_TRUE(Succeeded(proxy_->EchoAsync(request).Get()));
    FailAllocation(nth);
    std::vector<Call> calls;
    while (calls.size() < 3) calls.push_back(proxy_->EchoAsync(request, {.timeout = 10s, .sidecars = sidecars}));
    for (Call& call : calls) {
      const Reply reply = call.Get();
      EXPECT_TRUE(reply.ok() ? reply->text() == request.text() : !reply.status().IsTimedOut()) << reply.status();
    }
    has_failed = StopFailingAllocations();
  }
  EXPECT_GT(nth, 20);
  EXPECT_TRUE(server_->Shutdown(10s));
}

}  // namespace
}  // namespace krpc::test
