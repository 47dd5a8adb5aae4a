#include "client/call_table.h"

#include <algorithm>
#include <utility>

namespace krpc::internal {

const OutboundCall* CallTable::Find(int32_t call_id) const {
  const auto row = rows_.find(call_id);
  return row == rows_.end() ? nullptr : row->second.sent.call.get();
}

void CallTable::Add(int32_t call_id, TimePoint deadline, SentCall&& sent) {
  if (!sent.call->blocking()) ++asynchronous_calls_;
  Row& row = rows_[call_id];
  row.sent = std::move(sent);
  if (deadline == kNoDeadline) return;
  if (in_order_.empty() || in_order_.back().first <= deadline) {
    row.deadline = in_order_.emplace(in_order_.end(), deadline, call_id);
  } else {
    row.deadline = out_of_order_.emplace_hint(out_of_order_.end(), deadline, call_id);
  }
}

CallTable::Deadline CallTable::Earliest() const {
  const Deadline none(kNoDeadline, 0);
  return std::min(in_order_.empty() ? none : in_order_.front(), out_of_order_.empty() ? none : *out_of_order_.begin());
}

std::optional<SentCall> CallTable::Take(int32_t call_id) {
  const auto row = rows_.find(call_id);
  if (row == rows_.end()) return std::nullopt;
  return Remove(row);
}

std::vector<SentCall> CallTable::TakeExpired(TimePoint now) {
  std::vector<SentCall> taken;
  while (EarliestDeadline() <= now) taken.push_back(Remove(rows_.find(Earliest().second)));
  return taken;
}

std::vector<SentCall> CallTable::TakeIf(const std::function<bool(const SentCall&)>& chosen) {
  std::vector<SentCall> taken;
  for (auto next = rows_.begin(); next != rows_.end();) {
    if (const auto row = next++; chosen(row->second.sent)) taken.push_back(Remove(row));
  }
  return taken;
}

SentCall CallTable::Remove(Rows::iterator row) {
  auto& [sent, deadline] = row->second;
  if (const auto* const entry = std::get_if<InOrder::iterator>(&deadline)) in_order_.erase(*entry);
  if (const auto* const entry = std::get_if<OutOfOrder::iterator>(&deadline)) out_of_order_.erase(*entry);
  if (!sent.call->blocking()) --asynchronous_calls_;
  SentCall removed = std::move(sent);
  rows_.erase(row);
  return removed;
}

}  // namespace krpc::internal
