#include "stream/closed_receivers.h"

#include <algorithm>
#include <utility>

namespace krpc::exchange::internal {

void ClosedReceivers::Add(const ReceiverId& id, Inbox::Tombstone tombstone) {
  if (records_.contains(id)) return;
  const auto awaited = static_cast<size_t>(std::count(tombstone.awaited.begin(), tombstone.awaited.end(), true));
  std::list<ReceiverId>& order = awaited > 0 ? awaiting_ : settled_;
  records_.emplace(id, Record{std::move(tombstone), awaited, order.insert(order.end(), id)});
  Trim(order);
}

const Status* ClosedReceivers::Find(const ReceiverId& id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : &found->second.tombstone.failure;
}

void ClosedReceivers::Reached(const ReceiverId& id, size_t sender) {
  Record& record = records_.at(id);
  std::vector<bool>& awaited = record.tombstone.awaited;
  if (sender >= awaited.size() || !awaited[sender]) return;
  awaited[sender] = false;
  if (--record.awaited_senders > 0) return;
  // It stays a while longer, in case the answer is lost.
  awaited = {};
  settled_.splice(settled_.end(), awaiting_, record.place);
  Trim(settled_);
}

void ClosedReceivers::Trim(std::list<ReceiverId>& order) {
  for (; order.size() > capacity_; order.pop_front()) records_.erase(order.front());
}

}  // namespace krpc::exchange::internal
