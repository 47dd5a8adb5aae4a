// Predicates on the outcome of a call, for EXPECT_TRUE.
#pragma once

#include <gtest/gtest.h>
#include <krpc/remote_error.h>
#include <krpc/result.h>

#include <string>
#include <string_view>

namespace krpc::test {

namespace testing = ::testing;  // Or krpc::testing would hide it.

// A Status, or that of a Result.
struct Outcome {
  Outcome(Status from) : status(std::move(from)) {}
  template <typename T>
  Outcome(const Result<T>& from) : status(from.status()) {}

  Status status;
};

testing::AssertionResult Succeeded(const Outcome& outcome);

// `words` must be part of the message.
testing::AssertionResult Failed(const Outcome& outcome, StatusCode code, std::string_view words = {});
testing::AssertionResult Failed(const Outcome& outcome, StatusCode code, Execution execution,
                                std::string_view words = {});

// The server sent an error.
testing::AssertionResult Failed(const Outcome& outcome, RpcErrorCode code, Execution execution,
                                std::string_view words = {});

// Bytes in which a piece that is lost, repeated or moved shows.
std::string Pattern(size_t size, unsigned seed = 1);

}  // namespace krpc::test
