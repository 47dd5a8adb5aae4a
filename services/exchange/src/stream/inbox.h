#pragma once

#include <krpc/exchange/receiver.h>

#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "batch/codec.h"
#include "common/afterwards.h"
#include "stream/agreement.h"
#include "stream/busy_time.h"
#include "stream/credit_ledger.h"
#include "stream/protocol.h"
#include "stream/shared_state.h"

namespace krpc::exchange::internal {

// Where a receiver's senders meet its consumer. Any thread may call any method.
class Inbox {
 public:
  struct Entry {
    Batch batch;
    size_t sender;
    size_t charge;
    Bindings bindings{};
  };

  struct Outcome {
    static Outcome Failed(const Status& failure) { return {failure, failure}; }
    static Outcome Cancelled(const Status& reason) { return {reason, reason.Prepend("the receiver failed")}; }

    Status for_consumer = Status::Aborted("the receiver was closed");
    // OK means that it wants no more rows.
    Status for_senders{};
  };

  // How a receiver ended, for the senders that call later.
  struct Tombstone {
    Status failure;
    // Empty, or for each sender whether it never reached the receiver.
    std::vector<bool> awaited;
    // False if a sender gave up before there was a receiver.
    bool created = true;
  };

  Inbox(std::shared_ptr<const SharedState> shared, ReceiverOptions options);

  const ReceiverOptions& options() const { return options_; }

  // The senders' calls, in inbox.cc.
  void OnPoll(const TransmitDataRequestPB& request, Respond respond, bool early);
  StreamResponsePB OnBatch(const TransmitDataRequestPB& request, const Delivery& delivery);
  StreamResponsePB OnEnd(const EndDataStreamRequestPB& request);
  // Answers the polls that are held, and fails if a sender has been silent for too long.
  void OnHeartbeat();

  // The consumer's side, in inbox_consuming.cc.
  // Whether Take has a batch or the end for each of `senders`. If it gives false, it runs `waker` later.
  Result<bool> IsReady(std::span<const size_t> senders, const Waker& waker);
  // The next batch of `sender` if the receiver merges, and else of any. Nothing means that there are no more.
  Result<std::optional<Entry>> Take(size_t sender);
  // Gives the room of a batch that was taken back to the senders.
  void Free(const Entry& entry);
  // Only the first call counts.
  void End(const Outcome& outcome);
  Tombstone tombstone() const;
  ReceiverStats GetStats() const;

 private:
  struct HeldPoll {
    Respond respond;
    // 0 if the sender is idle.
    uint64_t needed_credit;
  };

  struct Source {
    uint64_t token = 0;  // 0 until its first poll.
    TimePoint heard_at;
    std::optional<HeldPoll> poll;
    std::map<uint64_t, Entry> ahead;  // Of a batch that has yet to arrive.
    uint64_t accepted_charge = 0;     // Of those too.
    StreamTotalsPB enqueued;
    std::vector<Dictionary> dictionaries;  // As of the last batch that was enqueued.
    bool ended = false;
  };

  struct Wait {
    size_t sender;
    TimePoint since;
    Waker waker;
  };

  bool merging() const { return !options_.merge_keys.empty(); }

  // These need the lock. Those that give false have ended the receiver, or found it ended.
  bool Require(const Status& status, size_t sender, common::Afterwards& afterwards);
  bool Hear(const ChannelPB& channel, bool opening, common::Afterwards& afterwards);
  bool NoteWanted(const TransmitDataRequestPB& request, common::Afterwards& afterwards);
  Status CheckFormats(const TransmitDataRequestPB& request) const;
  bool NeedsBatch(const TransmitDataRequestPB& request, size_t charge, common::Afterwards& afterwards);
  void Accept(uint64_t sequence, Entry entry, common::Afterwards& afterwards);
  StreamResponsePB ResponseFor(size_t sender) const;
  void AnswerPoll(size_t sender, common::Afterwards& afterwards);
  void AnswerRaised(common::Afterwards& afterwards);
  bool CanTake(size_t sender) const;
  void WakeIfReady(common::Afterwards& afterwards);
  Waker EndWait();
  void EndLocked(const Outcome& outcome, common::Afterwards& afterwards);

  const std::shared_ptr<const SharedState> shared_;
  const ReceiverOptions options_;

  mutable std::mutex mutex_;  // Guards what follows.
  Agreement agreement_{options_};
  std::vector<Source> sources_;
  std::vector<std::list<Entry>> queues_;  // One for each sender if the receiver merges, and else one.
  size_t open_sources_;
  CreditLedger ledger_;
  std::vector<size_t> raised_;
  std::optional<Outcome> outcome_;
  TimePoint first_take_at_ = kNoDeadline;
  std::optional<Wait> wait_;
  BusyTime deferred_;
  ReceiverStats stats_;
};

}  // namespace krpc::exchange::internal
