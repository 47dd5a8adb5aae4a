#pragma once

#include <krpc/exchange/sender.h>

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "common/environment.h"
#include "stream/channel.h"
#include "stream/link.h"

namespace krpc::exchange::internal {

// As in "node 3 of ... at host:port".
std::string DestinationText(const Destination& destination);

// A sender's channels, and the budget that they share. Its calls keep it alive. Any thread may call any method.
class Outbox : public std::enable_shared_from_this<Outbox> {
 public:
  // Who will take a parcel.
  struct Audience {
    bool local = false;
    bool remote = false;
  };

  // What is left to do when the lock has been released.
  struct Work {
    std::vector<std::pair<size_t, Link::Envelope>> calls;
    Parcels released;
    std::vector<size_t> closed;
    // The channels to tell of the failure, with their managers' tokens.
    std::vector<std::pair<size_t, uint64_t>> abandoned;
    std::vector<Waker> wakers;
  };

  Outbox(Peers& peers, const std::shared_ptr<Registry>& registry, SenderOptions options);

  const SenderOptions& options() const { return options_; }
  const SharedState& shared() const { return *shared_; }

  void Open();

  // `channel` may be Router::kEveryChannel. The calls that Push adds to `work` are made by Do.
  Audience AudienceOf(size_t channel) const;
  void Push(size_t channel, const std::shared_ptr<Parcel>& parcel, Work& work);
  void Do(Work work);

  // Ends each channel once its batches have been acknowledged.
  void Finish();

  // Each runs `waker` later if it gives false. There is room while less than `limit` bytes are buffered.
  Result<bool> HasRoom(size_t limit, const Waker& waker);
  Result<bool> HasFinished(const Waker& waker);

  // Only the first failure counts.
  void Fail(const Status& failure);
  void Fail(const Status& failure, Work& work);

  Status status() const;
  bool receivers_closed() const;
  void AddSerializeTime(Duration time);
  SenderStats GetStats() const;

 private:
  // To one destination.
  struct Path {
    Path(Peers& peers, const std::shared_ptr<Registry>& registry, const Outbox& outbox, size_t index, uint64_t token);

    Channel channel;
    Link link;
  };

  struct ReportedWait {
    TimePoint since;
    Duration waited;
    SlowWait::Cause cause;
  };

  std::pair<size_t, size_t> RangeOf(size_t channel) const;
  void OnReturn(size_t index, const Channel::Call& call, TimePoint sent_at, const Result<StreamResponsePB>& response,
                Work& work);
  void OnResume(size_t index);
  void KeepBeating();
  void OnHeartbeat();

  // These need the lock.
  void Pump(size_t index, TimePoint now, Work& work);
  void OnResponse(size_t index, const Channel::Call& call, TimePoint sent_at, const StreamResponsePB& response,
                  Work& work);
  void CountIn(const Parcel& parcel);
  void CountOut(const Parcel& parcel);
  void Release(Parcels parcels, Work& work);
  void FailChannel(size_t index, const Status& failure, Work& work);
  void FailLocked(const Status& failure, Work& work);
  std::optional<SlowWait> FindSlowWait(TimePoint now);
  // Gives the waker that it had.
  Waker SetWait(bool waits, size_t wake_below, const Waker& waker);
  void EndWait(Work& work);

  const std::shared_ptr<const SharedState> shared_;
  const SenderOptions options_;
  const RoutingPB routing_;
  std::deque<Path> paths_;

  mutable std::mutex mutex_;  // Guards the channels, and what follows.
  Waker waker_;
  size_t wake_below_ = 0;  // 0 unless the sender waits for room.
  Status failure_;
  size_t unfinished_channels_;
  size_t closed_channels_ = 0;
  common::Environment::Canceller cancel_heartbeat_;
  std::optional<ReportedWait> reported_;
  std::map<const EncodedBatch*, size_t> parcels_of_dictionary_;
  BusyTime in_flight_;
  BusyTime blocked_;
  SenderStats stats_;
};

}  // namespace krpc::exchange::internal
