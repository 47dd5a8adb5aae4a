#include <limits>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using FractionalSeconds = std::chrono::duration<double>;

TEST(TimeLimitTest, ALengthThatFitsIsKept) {
  EXPECT_EQ(TimeLimit(), 0s);
  EXPECT_EQ(TimeLimit(-3ms).count(), -3'000'000);
  EXPECT_EQ(TimeLimit(std::chrono::seconds(9'223'372'036)).count(), 9'223'372'036'000'000'000);
  EXPECT_EQ(TimeLimit(kNoTimeout - Duration(1)).count(), INT64_MAX - 1);
  EXPECT_EQ(TimeLimit(FractionalSeconds(0.3)), 300ms);
  EXPECT_EQ(TimeLimit(FractionalSeconds(-0.3)), -300ms);
  EXPECT_EQ(TimeLimit(std::chrono::duration<int, std::ratio<1, 60>>(90)), 1500ms);
}

TEST(TimeLimitTest, ALengthThatDoesNotFitSaturates) {
  using Limits = std::numeric_limits<double>;
  for (const TimeLimit limit : std::initializer_list<TimeLimit>{
           std::chrono::microseconds::max(), std::chrono::seconds::max(), std::chrono::seconds(9'223'372'037),
           std::chrono::years::max(), std::chrono::duration<uint64_t, std::nano>::max(), FractionalSeconds::max(),
           FractionalSeconds(Limits::infinity())}) {
    EXPECT_EQ(limit.count(), kNoTimeout.count());
  }
  for (const TimeLimit limit : std::initializer_list<TimeLimit>{std::chrono::seconds::min(), -std::chrono::hours::max(),
                                                                FractionalSeconds(-Limits::infinity())}) {
    EXPECT_EQ(limit.count(), Duration::min().count());
  }
  EXPECT_EQ(TimeLimit(FractionalSeconds(Limits::quiet_NaN())).count(), 0);
}

TEST(TimeLimitTest, AnOptionIsUsedAsADurationIs) {
  ClientOptions options{.connect_timeout = 2s};
  options.connect_timeout *= 2;
  const Duration sum = options.connect_timeout + 1s;
  EXPECT_EQ(sum, 5s);
  const std::optional<Duration> given = sum;
  const CallOptions call{.timeout = given};
  EXPECT_EQ(call.timeout, given);
}

using LongestLimitTest = RpcTest;

TEST_F(LongestLimitTest, ItNeverExpires) {
  constexpr auto kLongest = std::chrono::seconds::max();
  server_options_.handshake_timeout = server_options_.stall_timeout = kLongest;
  server_options_.tcp_keepalive = client_options_.tcp_keepalive = std::chrono::hours::max();
  client_options_.connect_timeout = kLongest;
  Start();
  const Timer timer = client_->io_threads()->RunAfter(kLongest, [] {});
  Call call = proxy_->HoldAsync(Text("kept"), {.timeout = kLongest});
  const CallHandle handle = service_->held.Pop();
  EXPECT_EQ(handle->GetClientDeadline(), kNoDeadline);

  clock_->Advance(std::chrono::years(100));
  Settle(*client_->io_threads());
  handle->RespondSuccess();
  EXPECT_EQ(TextOf(call.Get()), "kept");
  EXPECT_TRUE(timer.Cancel());
}

TEST_F(LongestLimitTest, ItsNegativeHasExpired) {
  Start();
  EXPECT_TRUE(Failed(proxy_->Echo(Text(), {.timeout = -std::chrono::seconds::max()}), StatusCode::kTimedOut,
                     Execution::kNotRun));
}

}  // namespace
}  // namespace krpc::test
