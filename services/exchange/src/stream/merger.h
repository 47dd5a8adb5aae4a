#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "batch/dictionaries.h"
#include "batch/gather.h"
#include "batch/order.h"
#include "stream/inbox.h"

namespace krpc::exchange::internal {

// Merges the senders of an inbox with a tree of losers, and checks that each keeps the order.
class Merger {
 public:
  static Status CheckKeys(const ReceiverOptions& options);

  explicit Merger(Inbox& inbox);

  // The rows up to where some sender's batch runs out, so that none waits for a later batch. Nothing at the end.
  Result<std::optional<Batch>> Next();
  // The senders that Next will take from, so the inbox must be ready for each.
  std::span<const size_t> needed() const { return std::span(spent_).first(merged_.empty() ? spent_.size() : 0); }

 private:
  struct Cursor {
    std::optional<Inbox::Entry> entry;
    size_t row = 0;
    // Of the first key, for a window of rows that has `row`. The least goes first.
    std::vector<uint64_t> ranks;
    // A copy of its latest row, for checking the next batch against.
    std::optional<Batch> last_row;
  };

  struct Key {
    SortKey sort;
    // An ordered dictionary's order is that of its indexes.
    bool by_index;
    Type type;
    ValueOrder order;
    Dictionary dictionary{};  // If by_index, the one that all batches must have.
  };

  struct Head {
    uint64_t rank;
    // Narrower than the rank, or GCC would pair them in a vector register, and each match would take twice as long.
    uint32_t sender;
  };

  Status Refill(size_t sender);
  Status MergeRows();
  // Frees a batch whose rows have all been merged.
  Status Retire(Cursor& cursor);
  uint64_t RankAt(Cursor& cursor) const;
  void RankNextRows(Cursor& cursor) const;
  Status Unsorted(size_t sender) const;
  std::strong_ordering Compare(const Batch& left, size_t left_row, const Batch& right, size_t right_row) const;
  bool GoesAfter(Head left, Head right) const {
    return left.rank != right.rank ? left.rank > right.rank : TieGoesAfter(left, right);
  }
  bool TieGoesAfter(Head left, Head right) const;
  Head HeadOf(size_t sender);
  // Fills in the tree below `node`, and gives the winner there.
  Head Play(size_t node);
  // For the latest winner's sender, which has moved on. Gives the new winner.
  Head Replay(Head head);

  Inbox& inbox_;
  std::vector<Key> keys_;
  std::vector<size_t> varying_columns_;
  size_t fixed_row_bytes_ = 0;
  DictionaryMatcher matcher_;
  std::vector<Cursor> cursors_;
  std::vector<size_t> spent_;  // Senders whose next batch is needed.
  // A tournament among the senders' next rows. The winner is first, and then the loser of each match, whose players
  // come from the matches at twice its index and the next. Beyond those would lie the senders.
  std::vector<Head> tree_;
  std::vector<Picks> picks_;
  std::deque<Batch> merged_;  // Rows that did not fit in one batch are given in several.
};

}  // namespace krpc::exchange::internal
