#include <gtest/gtest.h>
#include <krpc/unique_id.h>

#include "common/environment.h"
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

TEST(StatusWireTest, EachKindHasTheCodeOfItsName) {
  const auto letters = [](std::string_view text) {
    std::string kept;
    for (const char c : text) {
      if (std::isalpha(c) != 0) kept += static_cast<char>(std::toupper(c));
    }
    return kept;
  };
  for (int code = 1; code <= common::StatusPB::Code_MAX; ++code) {
    const Status status(static_cast<StatusCode>(code), "why\xff");
    common::StatusPB message;
    common::ToProto(status, &message);
    EXPECT_EQ(letters(common::StatusPB::Code_Name(message.code())), letters(ToString(status.code())));
    EXPECT_TRUE(Failed(common::FromProto(message), status.code(), "why\xff"));
  }
}

TEST(StatusWireTest, AnUnknownCodeIsStillAFailure) {
  common::StatusPB message;
  EXPECT_TRUE(Succeeded(common::FromProto(message)));
  message.set_code(static_cast<common::StatusPB::Code>(99));
  EXPECT_TRUE(Failed(common::FromProto(message), StatusCode::kRuntimeError));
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
