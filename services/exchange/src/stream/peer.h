#pragma once

#include <krpc/exchange/data_stream_service.proxy.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "stream/protocol.h"
#include "stream/shared_state.h"

namespace krpc::exchange::internal {

// An address that a manager's channels lead to. It carries all their polls in a few calls of PollChannels, so that a
// channel that waits costs no call of its own. PollSessions is the other end. Any thread may call any method.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  // Fills in a poll when its turn comes, so that one in the queue holds no copy of a schema. It runs under the lock.
  using Describe = std::function<void(TransmitDataRequestPB*)>;

  Peer(Client& client, const Address& address, Duration call_timeout);

  const DataStreamServiceProxy& proxy() const { return proxy_; }
  const DataStreamServiceProxy& retrying_proxy() const { return retrying_proxy_; }

  // Runs `respond` once, later, on an I/O thread.
  void Poll(Describe describe, Respond respond);

 private:
  void SendCalls();
  void OnReturn(uint64_t epoch, const Result<PollChannelsResponsePB>& response);

  // These need the lock.
  std::optional<PollChannelsRequestPB> NextCall();
  // Takes every poll that is unanswered, and begins a new epoch.
  std::map<uint64_t, Respond> StartOver();

  const DataStreamServiceProxy proxy_;
  const DataStreamServiceProxy retrying_proxy_;
  const Duration call_timeout_;
  const uint64_t session_ = NewToken();

  std::mutex mutex_;  // Guards what follows.
  uint64_t next_id_ = 0;
  std::map<uint64_t, Respond> unanswered_;
  std::deque<std::pair<uint64_t, Describe>> unsent_;
  // The peer has no PollChannels, as in release 0.1, so each poll is a TransmitData.
  bool polls_singly_ = false;

  uint64_t epoch_ = 0;
  // Within this epoch.
  size_t calls_in_flight_ = 0;
  bool call_wanted_ = false;
  uint64_t manager_token_ = 0;
  // Why a call could not be made. The epoch takes no more, and ends with this when the others have returned.
  Status refusal_;
};

// Gives the channels that lead to one address the same Peer. Any thread may call it.
class Peers {
 public:
  // `client` must outlive it.
  Peers(Client& client, Duration call_timeout) : client_(client), call_timeout_(call_timeout) {}

  std::shared_ptr<Peer> At(const Address& address);

 private:
  Client& client_;
  const Duration call_timeout_;

  std::mutex mutex_;  // Guards what follows.
  std::map<std::string, std::weak_ptr<Peer>> peers_;
  size_t sweep_at_size_ = 0;
};

}  // namespace krpc::exchange::internal
