#include "support/checks.h"

#include <random>

namespace krpc::test {
namespace {

testing::AssertionResult Verdict(bool holds, const Status& status) {
  testing::AssertionResult verdict(holds);
  verdict << status << " [" << status.execution() << "]";
  if (status.remote_error() != nullptr) verdict << " with remote code " << status.remote_error()->code();
  return verdict;
}

}  // namespace

testing::AssertionResult Succeeded(const Outcome& outcome) { return Verdict(outcome.status.ok(), outcome.status); }

testing::AssertionResult Failed(const Outcome& outcome, StatusCode code, std::string_view words) {
  const Status& status = outcome.status;
  return Verdict(status.code() == code && status.message().find(words) != std::string::npos, status);
}

testing::AssertionResult Failed(const Outcome& outcome, StatusCode code, Execution execution, std::string_view words) {
  return Verdict(Failed(outcome, code, words) && outcome.status.execution() == execution, outcome.status);
}

testing::AssertionResult Failed(const Outcome& outcome, RpcErrorCode code, Execution execution,
                                std::string_view words) {
  const RemoteError* const error = outcome.status.remote_error();
  return Verdict(Failed(outcome, StatusCode::kRemoteError, execution, words) && error && error->code() == code,
                 outcome.status);
}

std::string Pattern(size_t size, unsigned seed) {
  constexpr size_t kPeriod = 4099;  // A prime, so that it lines up with no buffer.
  std::minstd_rand random(seed);
  std::string bytes;
  bytes.reserve(size);
  while (bytes.size() < std::min(size, kPeriod)) bytes += static_cast<char>(random() >> 8);
  while (bytes.size() < size) bytes.append(bytes, 0, size - bytes.size());
  return bytes;
}

}  // namespace krpc::test
