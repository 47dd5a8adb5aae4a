#include "server/call_queue.h"

#include <tuple>

namespace krpc::internal {

bool CallQueue::GoesBefore::operator()(const Entry& left, const Entry& right) const {
  return std::tie(right.method->options.priority, left.deadline, left.arrival) <
         std::tie(left.method->options.priority, right.deadline, right.arrival);
}

bool CallQueue::FitsReservedRoom(const HostedMethod& method, size_t bytes) {
  return method.reserved_calls_used < method.options.reserved_calls &&
         bytes <= method.options.reserved_bytes - method.reserved_bytes_used;
}

void CallQueue::Push(Entry entry, size_t free_threads, TimePoint now, std::vector<InboundCall*>& losers) {
  entry.arrival = arrivals_++;
  if (FitsReservedRoom(*entry.method, entry.bytes)) {
    ++entry.method->reserved_calls_used;
    entry.method->reserved_bytes_used += entry.bytes;
    reserved_.insert(reserved_.end(), entry);
    return;
  }
  while (IsFull(free_threads)) {
    if (!shared_.empty() && shared_.begin()->deadline <= now) {
      losers.push_back(RemoveShared(shared_.begin()).call);
    } else if (!shared_.empty() && GoesBefore()(entry, *shared_.rbegin())) {
      losers.push_back(RemoveShared(std::prev(shared_.end())).call);
    } else {
      losers.push_back(entry.call);
      return;
    }
  }
  shared_bytes_ += entry.bytes;
  shared_.insert(shared_.end(), entry);
}

CallQueue::Entry CallQueue::Pop() {
  if (!ReservedGoesFirst()) return RemoveShared(shared_.begin());
  const Entry entry = reserved_.extract(reserved_.begin()).value();
  --entry.method->reserved_calls_used;
  entry.method->reserved_bytes_used -= entry.bytes;
  return entry;
}

bool CallQueue::ReservedGoesFirst() const {
  return !reserved_.empty() && (shared_.empty() || GoesBefore()(*reserved_.begin(), *shared_.begin()));
}

// Asks whether it is already full, not whether a call would fit, so that large calls lose no more often than small.
bool CallQueue::IsFull(size_t free_threads) const {
  if (shared_.size() < free_threads) return false;
  return shared_.size() - free_threads >= max_calls_ || shared_bytes_ >= max_bytes_;
}

CallQueue::Entry CallQueue::RemoveShared(Line::iterator entry) {
  shared_bytes_ -= entry->bytes;
  return shared_.extract(entry).value();
}

}  // namespace krpc::internal
