#include "stream/merger.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "batch/columns.h"

namespace krpc::exchange::internal {
namespace {

constexpr size_t kMergedBatchBytes = size_t{1} << 20;

}  // namespace

Status Merger::CheckKeys(const ReceiverOptions& options) {
  const Schema& schema = options.schema;
  for (const SortKey& key : options.merge_keys) {
    KRPC_RETURN_IF_ERROR(CheckColumnIndex(schema, key.column, "ReceiverOptions::merge_keys"));
    if (OrderOf(schema.type(key.column)) != nullptr) continue;
    return Status::NotSupported(ColumnName(schema, key.column) +
                                " cannot be a merge key: an interval of several parts (" +
                                krpc::internal::Quoted(schema.field(key.column).format) + ") has no order");
  }
  return {};
}

Merger::Merger(Inbox& inbox)
    : inbox_(inbox), cursors_(inbox.options().senders), spent_(cursors_.size()), builder_(inbox.options().schema) {
  const Schema& schema = inbox.options().schema;
  for (const SortKey& key : inbox.options().merge_keys) keys_.push_back({key, OrderOf(schema.type(key.column))});
  for (size_t i = 0; i < schema.size(); ++i) {
    fixed_row_bytes_ += schema.type(i).width;
    if (schema.type(i).has_offsets()) string_columns_.push_back(i);
  }
  std::iota(spent_.rbegin(), spent_.rend(), 0);
}

Result<std::optional<Batch>> Merger::Next() {
  for (; !spent_.empty(); spent_.pop_back()) KRPC_RETURN_IF_ERROR(Refill(spent_.back()));
  if (heap_.empty()) return std::optional<Batch>();

  picks_.clear();
  const size_t most_rows = inbox_.options().max_batch_rows;
  for (size_t bytes = 0; spent_.empty() && bytes < kMergedBatchBytes && picks_.size() < most_rows;) {
    Cursor& cursor = cursors_[heap_.front()];
    const Batch& batch = cursor.entry->batch;
    picks_.push_back({&batch, cursor.row});
    bytes += RowBytes(batch, cursor.row);
    if (++cursor.row == batch.rows()) {
      spent_.push_back(std::exchange(heap_.front(), heap_.back()));
      heap_.pop_back();
    }
    SiftDown();
  }
  builder_.Append(picks_);
  Batch merged = builder_.Finish();

  if (!spent_.empty()) {
    Cursor& cursor = cursors_[spent_.back()];
    BatchBuilder last_row(inbox_.options().schema);
    last_row.Append(std::span(picks_).last(1));
    cursor.last_row = last_row.Finish();
    inbox_.Free(*std::exchange(cursor.entry, std::nullopt));
  }
  return std::optional(std::move(merged));
}

Status Merger::Refill(size_t sender) {
  Result<std::optional<Inbox::Entry>> entry = inbox_.Take(sender);
  if (!entry.ok() || !entry->has_value()) return entry.status();
  KRPC_RETURN_IF_ERROR(CheckOrder(sender, (*entry)->batch));
  cursors_[sender] = {std::move(*entry)};
  heap_.push_back(sender);
  std::ranges::push_heap(heap_, [this](size_t left, size_t right) { return GoesAfter(left, right); });
  return {};
}

Status Merger::CheckOrder(size_t sender, const Batch& batch) const {
  const std::optional<Batch>& before = cursors_[sender].last_row;
  bool sorted = !before || std::is_lteq(Compare(*before, 0, batch, 0));
  for (size_t row = 1; sorted && row < batch.rows(); ++row) sorted = std::is_lteq(Compare(batch, row - 1, batch, row));
  if (sorted) return {};
  return AboutChannel(sender, inbox_.options().id,
                      Status::InvalidArgument("its rows are not in the order of the merge keys"));
}

std::strong_ordering Merger::Compare(const Batch& left, size_t left_row, const Batch& right, size_t right_row) const {
  for (const auto& [key, order] : keys_) {
    const Column& a = left.column(key.column);
    const Column& b = right.column(key.column);
    const bool a_null = a.IsNull(left_row);
    const bool b_null = b.IsNull(right_row);
    if (a_null != b_null) return key.nulls_first ? b_null <=> a_null : a_null <=> b_null;
    if (a_null) continue;
    const std::strong_ordering result = order(a.BytesAt(left_row), b.BytesAt(right_row));
    if (std::is_eq(result)) continue;
    return std::is_lt(result) != key.descending ? std::strong_ordering::less : std::strong_ordering::greater;
  }
  return std::strong_ordering::equal;
}

bool Merger::GoesAfter(size_t left, size_t right) const {
  const Cursor& a = cursors_[left];
  const Cursor& b = cursors_[right];
  const std::strong_ordering order = Compare(a.entry->batch, a.row, b.entry->batch, b.row);
  return std::is_eq(order) ? left > right : std::is_gt(order);
}

// The standard library can only pop and push, which takes twice the comparisons.
void Merger::SiftDown() {
  for (size_t parent = 0, child = 1; child < heap_.size(); parent = child, child = 2 * child + 1) {
    if (child + 1 < heap_.size() && GoesAfter(heap_[child], heap_[child + 1])) ++child;
    if (!GoesAfter(heap_[parent], heap_[child])) return;
    std::swap(heap_[parent], heap_[child]);
  }
}

size_t Merger::RowBytes(const Batch& batch, size_t row) const {
  size_t bytes = fixed_row_bytes_;
  for (const size_t column : string_columns_) bytes += batch.column(column).BytesAt(row).size();
  return bytes;
}

}  // namespace krpc::exchange::internal
