#include <gtest/gtest.h>
#include <krpc/unique_id.h>

#include <locale>

#include "common/environment.h"
#include "common/reachable.h"
#include "common/wire.h"
#include "support/checks.h"

namespace krpc::test {
namespace {

using std::chrono::milliseconds;

TEST(UniqueIdTest, ReadsWhatItWrites) {
  const UniqueId id{0xa1, UINT64_MAX};
  EXPECT_EQ(id.ToString(), "00000000000000a1:ffffffffffffffff");
  EXPECT_EQ(*UniqueId::Parse(id.ToString()), id);
  EXPECT_NE(UniqueId::Random(), UniqueId::Random());
  for (const char* text : {"", "a1:2", "00000000000000a1-ffffffffffffffff", "00000000000000a1:fffffffffffffffg"}) {
    EXPECT_TRUE(Failed(UniqueId::Parse(text), StatusCode::kInvalidArgument, "is not an id")) << text;
  }
}

TEST(UniqueIdTest, IsWrittenAlikeInALocaleThatGroupsDigits) {
  struct Thousands : std::numpunct<char> {
    std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Thousands));
  const std::string text = UniqueId{0x123456, UINT64_MAX}.ToString();
  std::locale::global(before);
  EXPECT_EQ(text, "0000000000123456:ffffffffffffffff");
}

TEST(StatusWireTest, EachKindKeepsItsNumber) {
  using enum StatusCode;
  int number = 0;
  for (const StatusCode code :
       {kAborted, kAlreadyPresent, kCorruption, kIllegalState, kIncomplete, kInvalidArgument, kIOError, kNetworkError,
        kNotAuthorized, kNotFound, kNotSupported, kRemoteError, kRuntimeError, kServiceUnavailable, kTimedOut}) {
    common::StatusPB message;
    common::ToProto(Status(code, "why\xff"), &message);
    EXPECT_EQ(message.code(), ++number);
    EXPECT_TRUE(Failed(common::FromProto(message), code, "why\xff"));
  }
}

TEST(StatusWireTest, AnUnknownCodeIsStillAFailure) {
  common::StatusPB message;
  EXPECT_TRUE(Succeeded(common::FromProto(message)));
  message.set_code(static_cast<common::StatusPB::Code>(99));
  EXPECT_TRUE(Failed(common::FromProto(message), StatusCode::kRuntimeError));
}

TEST(ReachableTest, RefusesWhatCanOnlyBeBound) {
  for (const char* text : {"0.0.0.0:1", "0:1", "[::]:1", "[0:0::0]:1", "[::ffff:0.0.0.0]:1"}) {
    EXPECT_TRUE(Failed(common::CheckReachable(text), StatusCode::kInvalidArgument, "not a wildcard")) << text;
  }
  EXPECT_TRUE(Failed(common::CheckReachable("a:0"), StatusCode::kInvalidArgument, "not 0"));
  EXPECT_TRUE(Failed(common::CheckReachable({}), StatusCode::kInvalidArgument));
  for (const char* text : {"a:1", "0.example:1", "127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1", "unix:@a"}) {
    EXPECT_TRUE(Succeeded(common::CheckReachable(text))) << text;
  }
}

TEST(EnvironmentTest, BackoffDoublesUpToItsLimit) {
  const auto environment = common::Environment::On(std::make_shared<IoThreads>());
  for (const auto& [failures, full] : {std::pair{1, 10}, {2, 20}, {4, 80}, {5, 100}, {1000, 100}}) {
    const Duration pause = environment->Backoff(failures, milliseconds(10), milliseconds(100));
    EXPECT_GE(pause, milliseconds(full / 2));
    EXPECT_LE(pause, milliseconds(full));
  }
}

}  // namespace
}  // namespace krpc::test
