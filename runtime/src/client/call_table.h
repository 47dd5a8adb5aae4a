#pragma once

#include <krpc/clock.h>

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/recycling.h"
#include "client/outbound_call.h"
#include "connection/frame_sender.h"

namespace krpc::internal {

struct SentCall {
  std::shared_ptr<OutboundCall> call;
  FrameSender::Ticket ticket = 0;
  Duration timeout = kNoTimeout;
  bool borrows = false;
  bool requires_features = false;
};

// The unfinished calls of one connection, by id and by deadline. Its owner locks it.
class CallTable {
 public:
  size_t size() const { return rows_.size(); }
  bool empty() const { return rows_.empty(); }
  bool has_asynchronous_calls() const { return asynchronous_calls_ > 0; }

  // Null if there is none.
  const OutboundCall* Find(int32_t call_id) const;

  // The table must not be empty. Usually the newest.
  const std::shared_ptr<OutboundCall>& AnyCall() const { return rows_.begin()->second.sent.call; }

  TimePoint EarliestDeadline() const { return Earliest().first; }

  void Add(int32_t call_id, TimePoint deadline, SentCall&& sent);

  std::optional<SentCall> Take(int32_t call_id);
  std::vector<SentCall> TakeExpired(TimePoint now);
  std::vector<SentCall> TakeIf(const std::function<bool(const SentCall&)>& chosen);

 private:
  using Deadline = std::pair<TimePoint, int32_t>;
  using InOrder = std::list<Deadline, Recycling<Deadline>>;
  using OutOfOrder = std::set<Deadline, std::less<>, Recycling<Deadline>>;
  struct Row {
    SentCall sent;
    std::variant<std::monostate, InOrder::iterator, OutOfOrder::iterator> deadline;
  };
  using Rows =
      std::unordered_map<int32_t, Row, std::hash<int32_t>, std::equal_to<>, Recycling<std::pair<const int32_t, Row>>>;

  Deadline Earliest() const;
  SentCall Remove(Rows::iterator row);

  Rows rows_;
  // Most calls have the same timeout as the one before, and so the latest deadline, which needs no tree.
  InOrder in_order_;
  OutOfOrder out_of_order_;
  size_t asynchronous_calls_ = 0;
};

}  // namespace krpc::internal
