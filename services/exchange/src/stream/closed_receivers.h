#pragma once

#include <list>
#include <map>
#include <utility>

#include "stream/inbox.h"

namespace krpc::exchange::internal {

// Remembers how receivers ended, so that a late sender is not taken for an early one. No timer empties it. Those that
// a sender has yet to reach have room of their own, so no number of ordinary streams can push them out.
class ClosedReceivers {
 public:
  explicit ClosedReceivers(size_t capacity) : capacity_(capacity) {}

  void Add(const ReceiverId& id, Inbox::Tombstone tombstone);

  // Null if it is not remembered. OK means that it closed.
  const Status* Find(const ReceiverId& id) const;

  // For one that is remembered. True the first time, if a sender had ended it before it was created.
  bool NoteCreated(const ReceiverId& id) { return !std::exchange(records_.at(id).tombstone.created, true); }

  // Notes that `sender` is being told.
  void Reached(const ReceiverId& id, size_t sender);

  size_t size() const { return records_.size(); }

 private:
  struct Record {
    Inbox::Tombstone tombstone;
    size_t awaited_senders;
    std::list<ReceiverId>::iterator place;
  };

  void Trim(std::list<ReceiverId>& order);

  const size_t capacity_;
  std::map<ReceiverId, Record> records_;
  // Oldest first.
  std::list<ReceiverId> awaiting_;
  std::list<ReceiverId> settled_;
};

}  // namespace krpc::exchange::internal
