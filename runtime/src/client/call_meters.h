#pragma once

#include <krpc/stats.h>

#include <array>
#include <atomic>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "call/meters.h"

namespace krpc::internal {

// A client's metrics, by method. Any thread may call it, and only a method's first call takes a lock.
class CallMeters {
 public:
  struct Row {
    Row(std::string_view service, std::string_view method) : service(service), method(method) {}

    const std::string service;
    const std::string method;
    alignas(64) TimeMeter latency;  // Apart from the names, which are only read.
    MethodMeter totals;
  };

  // The row lasts as long as this does.
  Row& Find(std::string_view service, std::string_view method);

  std::vector<ClientStats::Method> Read() const;

 private:
  static constexpr size_t kMaxRows = 512;

  // The slot that has the method, or else the empty one where it belongs, and what was in it.
  std::pair<std::atomic<Row*>*, Row*> Probe(std::string_view service, std::string_view method);

  std::array<std::atomic<Row*>, 2 * kMaxRows> slots_{};  // A hash table. A slot is filled once, under the lock.
  Row other_{MethodStats::kOther, MethodStats::kOther};

  mutable Mutex mutex_;
  std::deque<Row> rows_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace krpc::internal
