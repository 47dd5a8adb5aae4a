#include "server/call_queue.h"

#include <algorithm>
#include <tuple>

#include "base/scope_guard.h"
#include "call/head.h"

namespace krpc::internal {

bool CallQueue::GoesBefore::operator()(const Entry& left, const Entry& right) const {
  return std::tie(right.method->options.priority, left.round, left.arrival) <
         std::tie(left.method->options.priority, right.round, right.arrival);
}

bool CallQueue::FitsReservedRoom(const HostedMethod& method, size_t bytes) {
  return method.reserved_calls_used < method.options.reserved_calls &&
         bytes <= method.options.reserved_bytes - method.reserved_bytes_used;
}

size_t& CallQueue::TallyOf(const Entry& entry) { return entry.bytes >= kBulkBytes ? bulk_bytes_ : small_bytes_; }

void CallQueue::Push(Entry entry) {
  const int priority = entry.method->options.priority;
  const uint64_t round_begun = rounds_begun_[priority];
  const auto place = turns_.try_emplace({entry.caller, priority}).first;
  Turns& turns = place->second;
  entry.round = std::max(turns.last_round, round_begun) + 1;
  entry.arrival = arrivals_++;
  const bool is_reserved = FitsReservedRoom(*entry.method, entry.bytes);
  Line& line = is_reserved ? reserved_ : shared_;
  const OnException undo([&] {
    if (turns.calls == 0) turns_.erase(place);
  });
  line.insert(line.end(), entry);

  turns = {turns.calls + 1, entry.round};
  if (is_reserved) ++entry.method->reserved_calls_used;
  (is_reserved ? entry.method->reserved_bytes_used : TallyOf(entry)) += entry.bytes;
}

std::optional<CallQueue::Entry> CallQueue::Evict(size_t free_threads, TimePoint now) {
  if (shared_.size() <= free_threads) return std::nullopt;
  // It asks if the queue is full without its last call, so that large calls lose no more often than small.
  const auto last = std::prev(shared_.end());
  const bool has_too_many_bytes = last->bytes < kBulkBytes && small_bytes_ - last->bytes >= max_bytes_;
  if (shared_.size() - free_threads <= max_calls_ && !has_too_many_bytes) return std::nullopt;
  return Remove(shared_, shared_.begin()->deadline <= now ? shared_.begin() : last);
}

CallQueue::Entry CallQueue::Pop() {
  Line& line = ReservedGoesFirst() ? reserved_ : shared_;
  const Entry entry = Remove(line, line.begin());
  rounds_begun_[entry.method->options.priority] = entry.round;
  return entry;
}

bool CallQueue::ReservedGoesFirst() const {
  return !reserved_.empty() && (shared_.empty() || GoesBefore()(*reserved_.begin(), *shared_.begin()));
}

CallQueue::Entry CallQueue::Remove(Line& line, Line::iterator entry) {
  const Entry removed = line.extract(entry).value();
  const bool was_reserved = &line == &reserved_;
  if (was_reserved) --removed.method->reserved_calls_used;
  (was_reserved ? removed.method->reserved_bytes_used : TallyOf(removed)) -= removed.bytes;

  const auto place = turns_.find({removed.caller, removed.method->options.priority});
  Turns& turns = place->second;
  if (turns.last_round == removed.round) --turns.last_round;
  if (--turns.calls == 0) turns_.erase(place);
  return removed;
}

}  // namespace krpc::internal
