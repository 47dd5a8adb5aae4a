#pragma once

#include <optional>
#include <vector>

#include "batch/builder.h"
#include "batch/order.h"
#include "stream/inbox.h"

namespace krpc::exchange::internal {

// Merges the senders of an inbox with a heap, and checks that each keeps the order.
class Merger {
 public:
  static Status CheckKeys(const ReceiverOptions& options);

  explicit Merger(Inbox& inbox);

  // The rows up to where some sender's batch runs out, so that none waits for a later batch. Nothing at the end.
  Result<std::optional<Batch>> Next();
  // The senders that Next will take from, so the inbox must be ready for each.
  const std::vector<size_t>& needed() const { return spent_; }

 private:
  struct Cursor {
    std::optional<Inbox::Entry> entry;
    size_t row = 0;
    // A copy of its latest row, for checking the next batch against.
    std::optional<Batch> last_row;
  };

  struct Key {
    SortKey sort;
    ValueOrder order;
  };

  Status Refill(size_t sender);
  Status CheckOrder(size_t sender, const Batch& batch) const;
  std::strong_ordering Compare(const Batch& left, size_t left_row, const Batch& right, size_t right_row) const;
  bool GoesAfter(size_t left, size_t right) const;
  void SiftDown();
  size_t RowBytes(const Batch& batch, size_t row) const;

  Inbox& inbox_;
  std::vector<Key> keys_;
  std::vector<size_t> string_columns_;
  size_t fixed_row_bytes_ = 0;
  std::vector<Cursor> cursors_;
  std::vector<size_t> spent_;  // Senders whose next batch is needed.
  std::vector<size_t> heap_;   // The others that have not ended, with the least row on top.
  std::vector<BatchBuilder::Pick> picks_;
  BatchBuilder builder_;
};

}  // namespace krpc::exchange::internal
