#pragma once

#include <krpc/clock.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/recycling.h"
#include "server/hosted_method.h"

namespace krpc::internal {

class InboundCall;

// The calls that wait for one service. Higher priorities go first. Within a priority, callers take turns, and each
// caller's calls keep their order. Its owner locks it.
class CallQueue {
 public:
  struct Entry {
    InboundCall* call;
    HostedMethod* method;
    uint64_t caller;
    TimePoint deadline;
    size_t bytes;
    // Set by the queue. A caller has at most one call in each round of a priority.
    uint64_t round = 0;
    uint64_t arrival = 0;
  };

  CallQueue(size_t max_calls, size_t max_bytes) : max_calls_(max_calls), max_bytes_(max_bytes) {}

  bool empty() const { return shared_.empty() && reserved_.empty(); }

  // Bulk calls are not evicted for their bytes. They are kept from arriving instead, while this is true.
  bool is_full_of_bulk() const { return bulk_bytes_ > 0 && bulk_bytes_ >= max_bytes_; }

  static bool FitsReservedRoom(const HostedMethod& method, size_t bytes);

  // Call Evict afterwards, until it gives nothing. The queue is as it was if this throws.
  void Push(Entry entry);

  // Removes a call if there is one too many: one that has expired at the front, or else the last in line, which is the
  // newest of the caller who has most. The first `free_threads` calls are as good as running, so they do not count.
  std::optional<Entry> Evict(size_t free_threads, TimePoint now);

  // The queue must not be empty.
  const Entry& Front() const { return *(ReservedGoesFirst() ? reserved_ : shared_).begin(); }
  Entry Pop();

 private:
  struct GoesBefore {
    bool operator()(const Entry& left, const Entry& right) const;
  };
  using Line = std::set<Entry, GoesBefore, Recycling<Entry>>;

  // One caller's calls of one priority.
  using TurnsKey = std::pair<uint64_t, int>;
  struct Turns {
    size_t calls = 0;
    uint64_t last_round = 0;
  };

  bool ReservedGoesFirst() const;
  size_t& TallyOf(const Entry& entry);
  Entry Remove(Line& line, Line::iterator entry);

  const size_t max_calls_;
  const size_t max_bytes_;
  Line shared_;
  Line reserved_;
  size_t small_bytes_ = 0;  // Of `shared_`, as is the next.
  size_t bulk_bytes_ = 0;
  uint64_t arrivals_ = 0;
  std::map<TurnsKey, Turns, std::less<>, Recycling<std::pair<const TurnsKey, Turns>>> turns_;
  // By priority, the latest round that has begun. Newcomers join the next, or they could keep this one going for ever.
  std::map<int, uint64_t> rounds_begun_;
};

}  // namespace krpc::internal
