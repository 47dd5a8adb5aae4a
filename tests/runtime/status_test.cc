#include <krpc/result.h>
#include <krpc/status.h>

#include <memory>

#include "support/checks.h"

namespace krpc::test {
namespace {

TEST(StatusTest, SuccessStaysSuccess) {
  const Status status = Status(StatusCode::kOk, "ignored").Prepend("context").WithExecution(Execution::kNotRun);
  EXPECT_TRUE(status.ok());
  EXPECT_EQ(status.ToString(), "OK");
  EXPECT_EQ(status.message(), "");
  EXPECT_EQ(status.execution(), Execution::kRan);
  EXPECT_EQ(status.remote_error(), nullptr);
}

TEST(StatusTest, EachKindHasItsPredicateAndKudusText) {
  const auto expect = [](const Status& status, bool (Status::*is_kind)() const, const std::string& text) {
    EXPECT_TRUE((status.*is_kind)()) << text;
    EXPECT_FALSE((Status().*is_kind)()) << text;
    EXPECT_EQ(status.ToString(), text + ": m");
    EXPECT_EQ(status.execution(), Execution::kMayHaveRun);
  };
  expect(Status::Aborted("m"), &Status::IsAborted, "Aborted");
  expect(Status::AlreadyPresent("m"), &Status::IsAlreadyPresent, "Already present");
  expect(Status::Corruption("m"), &Status::IsCorruption, "Corruption");
  expect(Status::IllegalState("m"), &Status::IsIllegalState, "Illegal state");
  expect(Status::Incomplete("m"), &Status::IsIncomplete, "Incomplete");
  expect(Status::InvalidArgument("m"), &Status::IsInvalidArgument, "Invalid argument");
  expect(Status::IOError("m"), &Status::IsIOError, "IO error");
  expect(Status::NetworkError("m"), &Status::IsNetworkError, "Network error");
  expect(Status::NotAuthorized("m"), &Status::IsNotAuthorized, "Not authorized");
  expect(Status::NotFound("m"), &Status::IsNotFound, "Not found");
  expect(Status::NotSupported("m"), &Status::IsNotSupported, "Not implemented");
  expect({StatusCode::kRemoteError, "m"}, &Status::IsRemoteError, "Remote error");
  expect(Status::RuntimeError("m"), &Status::IsRuntimeError, "Runtime error");
  expect(Status::ServiceUnavailable("m"), &Status::IsServiceUnavailable, "Service unavailable");
  expect(Status::TimedOut("m"), &Status::IsTimedOut, "Timed out");
}

TEST(StatusTest, DerivedStatusesKeepTheRest) {
  const auto error = std::make_shared<const RemoteError>(*RemoteError::Parse("\x0a\x03odd"));
  const Status original(StatusCode::kRemoteError, "cause", Execution::kRan, error);
  const Status derived = original.WithExecution(Execution::kNotRun).Prepend("context");
  EXPECT_TRUE(Failed(derived, RpcErrorCode::kNone, Execution::kNotRun, "context: cause"));
  EXPECT_EQ(derived.remote_error()->cause().ToString(), "Runtime error: odd");
  EXPECT_EQ(original.execution(), Execution::kRan);
}

TEST(StatusTest, ReturnIfErrorEvaluatesOnceAndStopsAtAFailure) {
  int steps = 0;
  const auto step = [&] { return ++steps == 2 ? Status::NotFound("second") : Status::OK(); };
  const auto run = [&]() -> Result<int> {
    for (int i = 0; i < 3; ++i) KRPC_RETURN_IF_ERROR(step());
    return 0;
  };
  EXPECT_TRUE(Failed(run(), StatusCode::kNotFound, "second"));
  EXPECT_EQ(steps, 2);
}

TEST(ResultTest, HoldsAValueThatOnlyMovesOrElseAFailure) {
  Result<std::unique_ptr<int>> result = std::make_unique<int>(7);
  EXPECT_TRUE(Succeeded(result));
  EXPECT_EQ(*std::move(result).value(), 7);
  EXPECT_TRUE(Failed(Result<int>(Status::OK()), StatusCode::kIllegalState));
}

TEST(ResultDeathTest, ReadingTheValueOfAFailureAbortsWithItsText) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(std::ignore = *Result<int>(Status::NotFound("no table")), "Not found: no table");
}

}  // namespace
}  // namespace krpc::test
