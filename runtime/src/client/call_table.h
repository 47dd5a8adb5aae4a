#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <variant>

#include "base/recycling.h"
#include "call/outbound.h"
#include "call/request_history.h"
#include "call/sink.h"

namespace krpc::internal {

// Calls are numbered without end, and a wire gets the low bits.
inline int32_t WireId(uint64_t call_id) { return static_cast<int32_t>(call_id & INT32_MAX); }

// Unfinished calls, by their ids on the wire and by deadline. Its owner locks it.
class KRPC_EXPORT CallTable {
 public:
  struct Entry {
    std::shared_ptr<CallSink> sink;
    uint64_t id = 0;
    Duration timeout = kNoTimeout;
    // The rest is for a call that is on a lane.
    Ticket ticket = 0;
    uint64_t method_key = 0;  // See BulkMethods.
    bool borrows = false;
    bool is_attended = false;                   // See StreamCarrier::SetAttended.
    std::shared_ptr<RequestHistory> history{};  // Which is owed the outcome.
  };

  size_t size() const { return rows_.size(); }
  bool empty() const { return rows_.empty(); }

  // Null if there is none.
  Entry* Find(int32_t wire_id);

  // The table must not be empty.
  int32_t AnyId() const { return rows_.begin()->first; }

  // kNoDeadline if no call has one.
  using Deadline = std::pair<TimePoint, int32_t>;
  Deadline Earliest() const;

  // Its id must be free. It changes nothing if it throws.
  Entry& Add(TimePoint deadline, Entry&& entry);
  std::optional<Entry> Take(int32_t wire_id);

 private:
  using InOrder = std::list<Deadline, Recycling<Deadline>>;
  using OutOfOrder = std::set<Deadline, std::less<>, Recycling<Deadline>>;
  struct Row {
    Entry entry;
    std::variant<std::monostate, InOrder::iterator, OutOfOrder::iterator> deadline;
  };

  std::unordered_map<int32_t, Row, std::hash<int32_t>, std::equal_to<>, Recycling<std::pair<const int32_t, Row>>> rows_;
  // Most calls have the same timeout as the one before, and so the latest deadline, which needs no tree.
  InOrder in_order_;
  OutOfOrder out_of_order_;
};

}  // namespace krpc::internal
