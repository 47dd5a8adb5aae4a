#pragma once

#include <krpc/exchange/stream_manager.h>

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "batch/codec.h"
#include "stream/busy_time.h"
#include "stream/protocol.h"

namespace krpc::exchange::internal {

// A batch that is ready to send. The channels of a broadcast share one.
struct Parcel {
  size_t rows = 0;
  size_t decoded_bytes = 0;
  size_t charge = 0;
  // What it keeps in memory, besides the dictionaries that it brings. The parcels of other channels share those.
  size_t weight = 0;
  std::vector<EncodedDictionary> dictionaries;

  // It has the first for a receiver in this process, and the second for any other, or both.
  std::optional<Batch> batch;
  std::optional<EncodedBatch> encoded;

  // The channels that have yet to deliver it. Guarded by their lock.
  size_t holders = 0;
};

using Parcels = std::vector<std::shared_ptr<Parcel>>;

// The sender's end of one channel, as a state machine with no lock, clock or socket.
class Channel {
 public:
  struct Call {
    enum class Kind { kPoll, kBatch, kEnd };

    Kind kind = Kind::kPoll;
    uint64_t sequence = 0;
    std::shared_ptr<Parcel> parcel{};
    // As in TransmitDataRequestPB. A poll with none is idle.
    std::vector<uint64_t> wanted_credit{};
    // Calls that fail together count as one failure.
    uint64_t round = 0;
  };

  enum class State { kOpening, kOpen, kEnded, kClosed };

  Channel(size_t max_batches_in_flight, TimePoint now) : max_in_flight_(max_batches_in_flight), heard_at_(now) {}

  State state() const { return state_; }
  bool done() const { return state_ == State::kEnded || state_ == State::kClosed; }
  uint64_t manager_token() const { return manager_token_; }
  const StreamTotalsPB& totals() const { return totals_; }

  void Push(std::shared_ptr<Parcel> parcel, TimePoint now);
  void Finish(TimePoint now);

  // A call to make now, if there is one. Each must come back through OnResponse or OnFailure.
  std::optional<Call> NextCall(TimePoint now);

  // Adds the parcels that it no longer needs to `released`.
  void OnResponse(const Call& call, const StreamResponsePB& response, TimePoint now, Parcels& released);
  void Close(TimePoint now, Parcels& released);

  // For a failure that may pass. Gives how many in a row there have been if it pauses, until Resume, and else 0.
  int OnFailure(const Call& call, const Status& failure);
  void Resume() { paused_ = false; }

  // A failure if it has waited too long.
  Status CheckTimeouts(const StreamOptions& options, TimePoint now) const;

  // For how long it has had something to send and made no progress.
  Duration waited(TimePoint now) const { return has_work() ? now - progress_at_ : Duration::zero(); }
  SlowWait::Cause cause_of_wait(const StreamOptions& options, TimePoint now) const;
  const Status& last_failure() const { return last_failure_; }
  std::optional<size_t> awaited_sender() const { return awaited_sender_; }
  Duration credit_wait_time(TimePoint now) const { return starved_.total(now); }

 private:
  struct Slot {
    std::shared_ptr<Parcel> parcel;  // Null once it is acknowledged.
    uint64_t end = 0;
  };

  bool has_work() const { return !done() && (!window_.empty() || finishing_); }
  bool has_unacknowledged() const { return next_sequence_ > first_sequence_; }
  uint64_t end_sequence() const { return first_sequence_ + window_.size(); }
  Slot& slot(uint64_t sequence) { return window_[sequence - first_sequence_]; }
  std::vector<uint64_t> WantedCredit() const;
  std::optional<Call> NextBatch();
  std::optional<Call> NextPoll();
  void NoteReturn(const Call& call);
  void SetStarved(bool starved, TimePoint now);

  const size_t max_in_flight_;
  State state_ = State::kOpening;
  uint64_t manager_token_ = 0;
  uint64_t credit_ = 0;
  StreamTotalsPB totals_;
  bool finishing_ = false;

  // From the oldest batch that is unacknowledged. Those before next_sequence_ have been sent at least once.
  std::deque<Slot> window_;
  uint64_t first_sequence_ = 0;
  uint64_t next_sequence_ = 0;
  std::vector<uint64_t> to_resend_;  // Descending.

  size_t batches_in_flight_ = 0;
  size_t polls_in_flight_ = 0;
  uint64_t credit_polled_for_ = 0;
  bool end_in_flight_ = false;

  uint64_t round_ = 0;
  int failures_ = 0;
  Status last_failure_;
  bool paused_ = false;

  std::optional<size_t> awaited_sender_;
  TimePoint heard_at_;
  TimePoint progress_at_;
  BusyTime starved_;
};

}  // namespace krpc::exchange::internal
