#include "client/call_table.h"

#include <algorithm>
#include <utility>

namespace krpc::internal {

CallTable::Entry* CallTable::Find(int32_t wire_id) {
  const auto row = rows_.find(wire_id);
  return row == rows_.end() ? nullptr : &row->second.entry;
}

CallTable::Deadline CallTable::Earliest() const {
  const Deadline none(kNoDeadline, 0);
  return std::min(in_order_.empty() ? none : in_order_.front(), out_of_order_.empty() ? none : *out_of_order_.begin());
}

CallTable::Entry& CallTable::Add(TimePoint deadline, Entry&& entry) {
  const int32_t id = WireId(entry.id);
  Row& row = rows_[id];
  try {
    if (!in_order_.empty() && in_order_.back().first > deadline) {
      row.deadline = out_of_order_.emplace_hint(out_of_order_.end(), deadline, id);
    } else if (deadline != kNoDeadline) {
      row.deadline = in_order_.emplace(in_order_.end(), deadline, id);
    }
  } catch (...) {
    rows_.erase(id);
    throw;
  }
  row.entry = std::move(entry);
  return row.entry;
}

std::optional<CallTable::Entry> CallTable::Take(int32_t wire_id) {
  const auto row = rows_.find(wire_id);
  if (row == rows_.end()) return std::nullopt;
  auto& [entry, deadline] = row->second;
  if (const auto* const place = std::get_if<InOrder::iterator>(&deadline)) in_order_.erase(*place);
  if (const auto* const place = std::get_if<OutOfOrder::iterator>(&deadline)) out_of_order_.erase(*place);
  std::optional<Entry> taken = std::move(entry);
  rows_.erase(row);
  return taken;
}

}  // namespace krpc::internal
