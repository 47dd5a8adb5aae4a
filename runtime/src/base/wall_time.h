#pragma once

#include <krpc/certificate.h>
#include <krpc/clock.h>

#include <algorithm>
#include <chrono>

namespace krpc::internal {

// Credentials can name times beyond the year 2262, where WallTime ends. Those give WallTime::max().
inline WallTime FromUnixSeconds(double seconds) { return WallTime(TimeLimit(std::chrono::duration<double>(seconds))); }

// How long credentials that end at `expires` are still good for. It is at least a second, which is time to use those
// that were accepted with only a moment left, or within the allowance for clocks that differ.
inline Duration LifetimeOf(WallTime expires) {
  if (expires == WallTime::max()) return kNoTimeout;
  const WallTime now = std::chrono::system_clock::now();
  return std::max(expires, now + std::chrono::seconds(1)) - now;
}

}  // namespace krpc::internal
