#include "stream/merger.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "batch/columns.h"

namespace krpc::exchange::internal {
namespace {

constexpr size_t kMergedBatchBytes = size_t{1} << 20;
constexpr size_t kRankedAtOnce = 256;
// Fewer rows of one sender are copied one by one, which costs less than the branches that they would mislead.
constexpr size_t kShortestRange = 8;

bool IsOrderedDictionary(const Node& node) { return node.dictionary != nullptr && node.field->ordered; }

// With `by_index`, a dictionary's indexes as a plain column.
Column KeyColumn(Column column, bool by_index) {
  if (by_index) column.parts = nullptr;
  return column;
}

}  // namespace

Status Merger::CheckKeys(const ReceiverOptions& options) {
  const Schema& schema = options.schema;
  for (const SortKey& key : options.merge_keys) {
    KRPC_RETURN_IF_ERROR(CheckColumnIndex(schema, key.column, "ReceiverOptions::merge_keys"));
    const Node& column = LayoutOf(schema).columns[key.column];
    if (IsOrderedDictionary(column) || OrderOf(ValueNode(column).type) != nullptr) continue;
    return Status::NotSupported(ColumnName(schema, key.column) +
                                " cannot be a merge key: " + krpc::internal::Quoted(ValueNode(column).field->format) +
                                " is nested or an interval of several parts, and has no order");
  }
  return {};
}

Merger::Merger(Inbox& inbox) : inbox_(inbox), cursors_(inbox.options().senders), spent_(cursors_.size()) {
  const Schema& schema = inbox.options().schema;
  for (const SortKey& key : inbox.options().merge_keys) {
    const Node& column = LayoutOf(schema).columns[key.column];
    const bool by_index = IsOrderedDictionary(column);
    const Type type = by_index ? Type{Type::Kind::kUnsigned, column.type.width} : ValueNode(column).type;
    keys_.push_back({key, by_index, type, OrderOf(type)});
  }
  for (size_t i = 0; i < schema.size(); ++i) {
    const Type& type = schema.type(i);
    if (type.kind <= Type::Kind::kFixedBinary || type.kind == Type::Kind::kDictionary) {
      fixed_row_bytes_ += type.width;
    } else {
      varying_columns_.push_back(i);
    }
  }
  std::iota(spent_.rbegin(), spent_.rend(), 0);
}

Result<std::optional<Batch>> Merger::Next() {
  if (merged_.empty()) {
    const bool refills = !spent_.empty();
    for (; !spent_.empty(); spent_.pop_back()) KRPC_RETURN_IF_ERROR(Refill(spent_.back()));
    if (cursors_.empty()) return std::optional<Batch>();
    if (tree_.empty()) {
      tree_.resize(cursors_.size());
      tree_.front() = Play(1);
    } else if (refills) {
      tree_.front() = Replay(HeadOf(tree_.front().sender));
    }
    if (!cursors_[tree_.front().sender].entry) return std::optional<Batch>();
    KRPC_RETURN_IF_ERROR(MergeRows());
  }
  std::optional<Batch> next = std::move(merged_.front());
  merged_.pop_front();
  return next;
}

Status Merger::MergeRows() {
  picks_.clear();
  const size_t most_rows = inbox_.options().max_batch_rows;
  size_t bytes = 0;
  size_t latest_sender = SIZE_MAX;
  size_t streak = 0;
  Head top = tree_.front();
  for (size_t rows = 0; bytes < kMergedBatchBytes && rows < most_rows; ++rows) {
    Cursor& cursor = cursors_[top.sender];
    const Batch& batch = cursor.entry->batch;
    const Column* const columns = BatchAccess::ColumnsOf(batch).data();
    streak = (streak + 1) * size_t{std::exchange(latest_sender, top.sender) == top.sender};
    if (streak >= kShortestRange) {
      ++picks_.back().count;
    } else {
      picks_.push_back({columns, cursor.row, 1});
    }
    bytes += fixed_row_bytes_;
    for (const size_t column : varying_columns_) bytes += BytesOf(columns[column], {cursor.row, 1});
    if (++cursor.row == batch.rows()) {
      spent_.push_back(top.sender);
      break;
    }
    const uint64_t rank = RankAt(cursor);
    if (rank <= top.rank && std::is_gt(Compare(batch, cursor.row - 1, batch, cursor.row))) return Unsorted(top.sender);
    top = Replay({rank, top.sender});
  }
  tree_.front() = top;
  const Schema& schema = inbox_.options().schema;
  const Selection selection{picks_, bytes};
  const Result<std::vector<Packed>> gathered = Gather(schema, {&selection, 1}, SIZE_MAX);
  if (!gathered.ok()) return gathered.status();
  for (const Packed& packed : *gathered) merged_.push_back(Unpack(schema, packed));
  return spent_.empty() ? Status() : Retire(cursors_[spent_.back()]);
}

Status Merger::Retire(Cursor& cursor) {
  const Result<Packed> last_row = Pack(cursor.entry->batch.Slice(cursor.row - 1));
  if (!last_row.ok()) return last_row.status();
  cursor.last_row = Unpack(inbox_.options().schema, *last_row);
  inbox_.Free(*std::exchange(cursor.entry, std::nullopt));
  return {};
}

Status Merger::Refill(size_t sender) {
  Result<std::optional<Inbox::Entry>> entry = inbox_.Take(sender);
  if (!entry.ok() || !entry->has_value()) return entry.status();
  Cursor& cursor = cursors_[sender];
  cursor.entry = std::move(*entry);
  cursor.row = 0;
  const Batch& batch = cursor.entry->batch = matcher_.Match(cursor.entry->batch, sender);
  for (Key& key : keys_) {
    if (!key.by_index) continue;
    const Dictionary& own = batch.column(key.sort.column).parts->dictionary;
    if (key.dictionary == nullptr) key.dictionary = own;
    if (key.dictionary == own) continue;
    return Status::InvalidArgument(ColumnName(batch.schema(), key.sort.column) +
                                   " is a merge key with an ordered dictionary, which must be the same in all batches");
  }
  return cursor.last_row && std::is_gt(Compare(*cursor.last_row, 0, batch, 0)) ? Unsorted(sender) : Status();
}

// A sender that has ended loses to all.
Merger::Head Merger::HeadOf(size_t sender) {
  return {cursors_[sender].entry ? RankAt(cursors_[sender]) : UINT64_MAX, static_cast<uint32_t>(sender)};
}

// A cursor asks for each of its rows in turn.
inline uint64_t Merger::RankAt(Cursor& cursor) const {
  if (cursor.row % kRankedAtOnce == 0) RankNextRows(cursor);
  return cursor.ranks[cursor.row % kRankedAtOnce];
}

void Merger::RankNextRows(Cursor& cursor) const {
  const Key& key = keys_.front();
  const Column column = KeyColumn(cursor.entry->batch.column(key.sort.column), key.by_index);
  cursor.ranks.resize(std::min(kRankedAtOnce, column.rows - cursor.row));
  RankColumn(key.type, column, cursor.row, cursor.ranks);
  if (key.sort.descending) {
    for (uint64_t& rank : cursor.ranks) rank = ~rank;
  }
  for (size_t i = 0; (column.null_count > 0 || column.parts != nullptr) && i < cursor.ranks.size(); ++i) {
    if (column.IsNull(cursor.row + i)) cursor.ranks[i] = key.sort.nulls_first ? 0 : UINT64_MAX;
  }
}

Status Merger::Unsorted(size_t sender) const {
  return AboutChannel(
      sender, inbox_.options().id,
      Status::InvalidArgument("its rows are not in the order of the merge keys; check that `descending` and "
                              "`nulls_first` of each SortKey say how the sender sorts"));
}

std::strong_ordering Merger::Compare(const Batch& left, size_t left_row, const Batch& right, size_t right_row) const {
  for (const Key& key : keys_) {
    const Column a = KeyColumn(left.column(key.sort.column), key.by_index);
    const Column b = KeyColumn(right.column(key.sort.column), key.by_index);
    const bool a_null = a.IsNull(left_row);
    const bool b_null = b.IsNull(right_row);
    if (a_null != b_null) return key.sort.nulls_first ? b_null <=> a_null : a_null <=> b_null;
    if (a_null) continue;
    const std::strong_ordering result = key.order(a.BytesAt(left_row), b.BytesAt(right_row));
    if (std::is_eq(result)) continue;
    return std::is_lt(result) != key.sort.descending ? std::strong_ordering::less : std::strong_ordering::greater;
  }
  return std::strong_ordering::equal;
}

bool Merger::TieGoesAfter(Head left, Head right) const {
  const Cursor& a = cursors_[left.sender];
  const Cursor& b = cursors_[right.sender];
  if (!a.entry || !b.entry) return !a.entry;
  const std::strong_ordering order = Compare(a.entry->batch, a.row, b.entry->batch, b.row);
  return std::is_eq(order) ? left.sender > right.sender : std::is_gt(order);
}

Merger::Head Merger::Play(size_t node) {
  if (node >= tree_.size()) return HeadOf(node - tree_.size());
  Head winner = Play(2 * node);
  tree_[node] = Play(2 * node + 1);
  if (GoesAfter(winner, tree_[node])) std::swap(winner, tree_[node]);
  return winner;
}

// It swaps by masks, as no processor can foresee who wins.
inline Merger::Head Merger::Replay(Head head) {
  for (size_t node = (tree_.size() + head.sender) / 2; node > 0; node /= 2) {
    Head& other = tree_[node];
    const uint64_t mask = 0 - uint64_t{GoesAfter(head, other)};
    const Head change{(head.rank ^ other.rank) & mask, (head.sender ^ other.sender) & static_cast<uint32_t>(mask)};
    head = {head.rank ^ change.rank, head.sender ^ change.sender};
    other = {other.rank ^ change.rank, other.sender ^ change.sender};
  }
  return head;
}

}  // namespace krpc::exchange::internal
