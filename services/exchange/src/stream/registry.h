#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "stream/closed_receivers.h"
#include "stream/inbox.h"

namespace krpc::exchange::internal {

// Finds the receiver that a call is for, and answers for those that are not yet created or no longer there.
// Any thread may call any method. It never calls an inbox while it holds its own lock.
class Registry : public std::enable_shared_from_this<Registry> {
 public:
  explicit Registry(std::shared_ptr<const SharedState> shared);

  const std::shared_ptr<const SharedState>& shared() const { return shared_; }
  // Tells this manager from every other, also from an earlier one at the same address.
  uint64_t token() const { return token_; }

  Result<std::shared_ptr<Inbox>> Open(ReceiverOptions options);
  // Ends the inbox, unless it has ended, and keeps only how.
  void Close(Inbox& inbox, const Inbox::Outcome& outcome);
  void Shutdown();

  void OnPoll(const TransmitDataRequestPB& request, Respond respond);
  StreamResponsePB OnBatch(const TransmitDataRequestPB& request, const Delivery& delivery);
  StreamResponsePB OnEnd(const EndDataStreamRequestPB& request);

  StreamStats GetStats() const;

 private:
  struct EarlyPoll {
    std::string request;  // Serialized, which for a wide schema is many times smaller.
    Respond respond;
  };

  // An inbox, a final answer, or neither for a receiver that is not yet created.
  struct Route {
    std::shared_ptr<Inbox> inbox;
    std::optional<StreamResponsePB> answer;
  };

  Route RouteLocked(const ChannelPB& channel);
  std::vector<EarlyPoll> TakeEarlyLocked(const ReceiverId& id);
  void KeepBeatingLocked();
  void OnHeartbeat();

  const std::shared_ptr<const SharedState> shared_;
  const uint64_t token_ = NewToken();

  mutable std::mutex mutex_;  // Guards what follows.
  std::map<ReceiverId, std::shared_ptr<Inbox>> open_;
  std::multimap<ReceiverId, EarlyPoll> early_;
  size_t early_bytes_ = 0;
  ClosedReceivers closed_;
  bool beating_ = false;
  bool shut_down_ = false;
};

}  // namespace krpc::exchange::internal
