#include "call/meters.h"

#include <krpc/remote_error.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/utf8.h"

namespace krpc {

size_t TimeHistogram::BucketOf(TimeLimit time) {
  // From the front, so that the quickest calls pay least.
  size_t bucket = 0;
  while (bucket < kBounds.size() && time > kBounds[bucket]) ++bucket;
  return bucket;
}

void TimeHistogram::Add(TimeLimit time) {
  ++counts[BucketOf(time)];
  sum += time;
}

uint64_t TimeHistogram::count() const { return std::accumulate(counts.begin(), counts.end(), uint64_t{0}); }

Duration TimeHistogram::QuantileBound(double quantile) const {
  const auto total = static_cast<double>(count());
  if (total == 0) return Duration::zero();
  const double rank = std::clamp(std::ceil(quantile * total), 1.0, total);
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket < kBounds.size(); ++bucket) {
    seen += counts[bucket];
    if (static_cast<double>(seen) >= rank) return kBounds[bucket];
  }
  return kNoTimeout;
}

std::string_view ToString(ClientStats::Destination::State state) {
  using State = ClientStats::Destination::State;
  if (state == State::kIdle || state == State::kSetAside) return state == State::kIdle ? "idle" : "set_aside";
  return state == State::kConnecting ? "connecting" : "connected";
}

namespace internal {
namespace {

// A peer may send any number, so the kinds are spelled out.
std::string_view KindOf(RpcErrorCode code) {
  switch (code) {
    case RpcErrorCode::kNone:
    case RpcErrorCode::kApplication:
      return "application";
    case RpcErrorCode::kNoSuchMethod:
      return "no_such_method";
    case RpcErrorCode::kNoSuchService:
      return "no_such_service";
    case RpcErrorCode::kServerTooBusy:
      return "server_too_busy";
    case RpcErrorCode::kInvalidRequest:
      return "invalid_request";
    case RpcErrorCode::kRequestStale:
      return "request_stale";
    case RpcErrorCode::kUnavailable:
      return "unavailable";
    case RpcErrorCode::kServerShuttingDown:
      return "server_shutting_down";
    case RpcErrorCode::kUnauthorized:
    case RpcErrorCode::kInvalidAuthenticationToken:
    case RpcErrorCode::kInvalidAuthorizationToken:
    case RpcErrorCode::kInvalidJwt:
      return "unauthorized";
    default:
      return "other";
  }
}

std::string_view KindOf(const Status& failure) {
  if (failure.remote_error() != nullptr) return KindOf(failure.remote_error()->code());
  switch (failure.code()) {
    case StatusCode::kAborted:
      return "aborted";
    case StatusCode::kInvalidArgument:
      return "invalid_request";
    case StatusCode::kNetworkError:
      return "network_error";
    case StatusCode::kNotAuthorized:
      return "unauthorized";
    case StatusCode::kServiceUnavailable:
      return "unavailable";
    case StatusCode::kTimedOut:
      return "timed_out";
    default:
      return "other";
  }
}

}  // namespace

std::string ErrorText(const Status& failure) {
  return std::string(KindOf(failure)) + ": " + Abridged(failure.message(), kLongestKeptText);
}

TimeHistogram TimeMeter::Read() const {
  TimeHistogram times;
  std::ranges::copy(counts_, times.counts.begin());
  times.sum = std::chrono::duration<double, std::nano>(nanoseconds_);
  return times;
}

void MethodMeter::AddError(const Status& failure) {
  std::string text = ErrorText(failure);
  const MutexLock lock(mutex_);
  ++errors_[KindOf(failure)];
  last_error_.swap(text);
}

void MethodMeter::Read(MethodStats& stats) const {
  stats.request_bytes = request_bytes_;
  stats.response_bytes = response_bytes_;
  const MutexLock lock(mutex_);
  for (const auto& [kind, count] : errors_) stats.errors.emplace(kind, count);
  stats.last_error = last_error_;
}

}  // namespace internal
}  // namespace krpc
