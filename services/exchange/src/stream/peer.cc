#include "stream/peer.h"

#include <utility>
#include <vector>

namespace krpc::exchange::internal {
namespace {

// More than the peer holds, so that some call is always about to return and make room for new polls.
constexpr size_t kMostPollCallsInFlight = 2 * kMostHeldPollCalls;

bool IsNoSuchMethod(const Status& status) {
  return status.remote_error() != nullptr && status.remote_error()->code() == RpcErrorCode::kNoSuchMethod;
}

// As when the server drains: it refuses calls on the connections that it has, and takes no new connection.
bool IsTurnedAway(const Status& status) {
  if (const RemoteError* error = status.remote_error()) return error->code() == RpcErrorCode::kServerShuttingDown;
  return status.IsNetworkError() && status.execution() == Execution::kNotRun;
}

Result<StreamResponsePB> ResultOf(const PollAnswerPB& answer) {
  if (!answer.has_refusal()) return answer.response();
  return PollRefused(common::FromProto(answer.refusal()).message());
}

}  // namespace

Peer::Peer(Client& client, const Address& address, Duration call_timeout)
    : proxy_(client, address, ProxyOptions{.plane = "exchange"}),
      retrying_proxy_(client, address, ProxyOptions{.plane = "exchange", .retry = RetryPolicy{}}),
      call_timeout_(call_timeout) {}

void Peer::Poll(Describe describe, Respond respond) {
  std::unique_lock lock(mutex_);
  if (polls_singly_) {
    lock.unlock();
    TransmitDataRequestPB request;
    describe(&request);
    return proxy_.TransmitDataAsync(request, {.timeout = call_timeout_}).Then(std::move(respond));
  }
  unanswered_.emplace(next_id_, std::move(respond));
  unsent_.emplace_back(next_id_++, std::move(describe));
  lock.unlock();
  SendCalls();
}

void Peer::SendCalls() {
  while (true) {
    std::unique_lock lock(mutex_);
    const std::optional<PollChannelsRequestPB> request = NextCall();
    lock.unlock();
    if (!request) return;
    proxy_.PollChannelsAsync(*request, {.timeout = call_timeout_})
        .Then([self = shared_from_this(), epoch = request->epoch()](const Result<PollChannelsResponsePB>& response) {
          self->OnReturn(epoch, response);
        });
  }
}

std::optional<PollChannelsRequestPB> Peer::NextCall() {
  if (!refusal_.ok() || calls_in_flight_ >= kMostPollCallsInFlight || (unsent_.empty() && !call_wanted_)) return {};
  ++calls_in_flight_;
  call_wanted_ = false;
  PollChannelsRequestPB request;
  request.set_session(session_);
  request.set_epoch(epoch_);
  for (size_t bytes = 0; !unsent_.empty() && bytes < kPollCallBytes; unsent_.pop_front()) {
    PollPB& poll = *request.add_polls();
    poll.set_id(unsent_.front().first);
    unsent_.front().second(poll.mutable_request());
    bytes += poll.ByteSizeLong();
  }
  return request;
}

void Peer::OnReturn(uint64_t epoch, const Result<PollChannelsResponsePB>& response) {
  std::vector<std::pair<Respond, const PollAnswerPB*>> answered;
  std::map<uint64_t, Respond> lost;
  Status failure = response.status();
  {
    const std::lock_guard lock(mutex_);
    if (epoch != epoch_) return;
    --calls_in_flight_;
    if (response.ok()) {
      for (const PollAnswerPB& answer : response->answers()) {
        // An unsent poll is described by code that its responder keeps alive.
        if (!unsent_.empty() && answer.id() >= unsent_.front().first) continue;
        if (auto poll = unanswered_.extract(answer.id())) answered.emplace_back(std::move(poll.mapped()), &answer);
      }
      if (response->call_again() && !unanswered_.empty()) call_wanted_ = true;
      const uint64_t earlier_token = std::exchange(manager_token_, response->manager_token());
      const bool restarted = earlier_token != 0 && earlier_token != manager_token_;
      const bool no_call_follows = calls_in_flight_ == 0 && !call_wanted_ && unsent_.empty();
      if (restarted || (no_call_follows && !unanswered_.empty())) {
        failure = Status::NetworkError("the receiver's process has lost this channel's poll");
      }
    } else if (IsNoSuchMethod(failure)) {
      polls_singly_ = true;
      failure = Status::NetworkError("the receiver's process takes only one poll in a call");
    } else if (IsTurnedAway(failure)) {
      // The calls that the server still holds may bring its last answers.
      refusal_ = std::exchange(failure, Status());
    }
    if (calls_in_flight_ == 0 && !refusal_.ok()) failure = refusal_;
    // The call may have had the answer to any poll. Their channels ask again.
    if (!failure.ok()) lost = StartOver();
  }
  for (const auto& [respond, answer] : answered) respond(ResultOf(*answer));
  for (const auto& [id, respond] : lost) respond(failure);
  SendCalls();
}

std::map<uint64_t, Respond> Peer::StartOver() {
  ++epoch_;
  calls_in_flight_ = 0;
  call_wanted_ = false;
  manager_token_ = 0;
  refusal_ = {};
  unsent_.clear();
  return std::exchange(unanswered_, {});
}

std::shared_ptr<Peer> Peers::At(const Address& address) {
  const std::lock_guard lock(mutex_);
  if (peers_.size() >= sweep_at_size_) {
    std::erase_if(peers_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_size_ = 2 * peers_.size() + 16;
  }
  std::weak_ptr<Peer>& known = peers_[address.ToString()];
  std::shared_ptr<Peer> peer = known.lock();
  if (peer == nullptr) known = peer = std::make_shared<Peer>(client_, address, call_timeout_);
  return peer;
}

}  // namespace krpc::exchange::internal
