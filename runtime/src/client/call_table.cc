#include "client/call_table.h"

#include <utility>

namespace krpc::internal {

const OutboundCall* CallTable::Find(int32_t call_id) const {
  const auto row = rows_.find(call_id);
  return row == rows_.end() ? nullptr : row->second.sent.call.get();
}

void CallTable::Add(int32_t call_id, TimePoint deadline, SentCall sent) {
  if (!sent.call->blocking()) ++asynchronous_calls_;
  Row& row = rows_[call_id];
  row.sent = std::move(sent);
  // Most calls have the same timeout as the one before, and so the latest deadline.
  if (deadline != kNoDeadline) row.deadline = deadlines_.emplace_hint(deadlines_.end(), deadline, call_id);
}

std::optional<SentCall> CallTable::Take(int32_t call_id) {
  const auto row = rows_.find(call_id);
  if (row == rows_.end()) return std::nullopt;
  return Remove(row);
}

std::vector<SentCall> CallTable::TakeExpired(TimePoint now) {
  std::vector<SentCall> taken;
  while (EarliestDeadline() <= now) taken.push_back(Remove(rows_.find(deadlines_.begin()->second)));
  return taken;
}

std::vector<SentCall> CallTable::TakeIf(bool (*chosen)(const SentCall&)) {
  std::vector<SentCall> taken;
  for (auto next = rows_.begin(); next != rows_.end();) {
    if (const auto row = next++; chosen(row->second.sent)) taken.push_back(Remove(row));
  }
  return taken;
}

SentCall CallTable::Remove(Rows::iterator row) {
  auto& [sent, deadline] = row->second;
  if (deadline) deadlines_.erase(*deadline);
  if (!sent.call->blocking()) --asynchronous_calls_;
  SentCall removed = std::move(sent);
  rows_.erase(row);
  return removed;
}

}  // namespace krpc::internal
