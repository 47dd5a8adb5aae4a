#include "stream/registry.h"

#include <tuple>
#include <utility>

namespace krpc::exchange::internal {
namespace {

constexpr size_t kMostEarlyBytes = size_t{64} << 20;

Status ManagerIsGone() { return Status::Aborted("the receiver's stream manager has shut down"); }

StreamResponsePB ChannelIsNotOpen() { return FinalResponse(Status::InvalidArgument("the channel was never opened")); }

}  // namespace

Registry::Registry(std::shared_ptr<const SharedState> shared)
    : shared_(std::move(shared)), closed_(shared_->options.max_closed_receivers) {}

Result<std::shared_ptr<Inbox>> Registry::Open(ReceiverOptions options) {
  const ReceiverId id = options.id;
  auto inbox = std::make_shared<Inbox>(shared_, std::move(options));
  std::unique_lock lock(mutex_);
  const Status* const earlier = closed_.Find(id);
  // It fails as it would have if it had come first, so that the order of creation makes no difference.
  if (earlier != nullptr && closed_.NoteCreated(id)) {
    const Status failure = *earlier;
    lock.unlock();
    inbox->End(Inbox::Outcome::Failed(failure));
    return inbox;
  }
  if (earlier != nullptr || !open_.emplace(id, inbox).second) {
    return Status::AlreadyPresent("there has already been a receiver for " + id.ToString());
  }
  KeepBeatingLocked();
  std::vector<EarlyPoll> early = TakeEarlyLocked(id);
  lock.unlock();
  for (EarlyPoll& poll : early) {
    TransmitDataRequestPB request;
    std::ignore = request.ParseFromString(poll.request);  // We wrote it ourselves.
    inbox->OnPoll(request, std::move(poll.respond), /*early=*/true);
  }
  return inbox;
}

void Registry::Close(Inbox& inbox, const Inbox::Outcome& outcome) {
  inbox.End(outcome);
  Inbox::Tombstone tombstone = inbox.tombstone();
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(inbox.options().id);
  if (found == open_.end() || found->second.get() != &inbox) return;
  closed_.Add(found->first, std::move(tombstone));
  open_.erase(found);
}

void Registry::Shutdown() {
  std::unique_lock lock(mutex_);
  shut_down_ = true;
  const auto open = open_;
  const auto early = std::exchange(early_, {});
  early_bytes_ = 0;
  lock.unlock();
  for (const auto& [id, inbox] : open) Close(*inbox, Inbox::Outcome::Failed(ManagerIsGone()));
  for (const auto& [id, poll] : early) poll.respond(FinalResponse(ManagerIsGone()));
}

void Registry::OnPoll(const TransmitDataRequestPB& request, Respond respond) {
  Respond sign_and_respond = [token = token_, respond = std::move(respond)](Result<StreamResponsePB> response) {
    if (response.ok()) response->set_manager_token(token);
    respond(std::move(response));
  };
  std::unique_lock lock(mutex_);
  const Route route = RouteLocked(request.channel());
  if (!route.inbox && !route.answer && early_.size() < shared_->options.max_early_senders &&
      early_bytes_ < kMostEarlyBytes) {
    EarlyPoll poll{request.SerializeAsString(), std::move(sign_and_respond)};
    early_bytes_ += poll.request.size();
    early_.emplace(ReceiverOf(request.channel()), std::move(poll));
    return KeepBeatingLocked();
  }
  lock.unlock();
  if (route.inbox) return route.inbox->OnPoll(request, std::move(sign_and_respond), /*early=*/false);
  if (route.answer) return sign_and_respond(*route.answer);
  sign_and_respond(PollRefused("too many senders are early (StreamOptions::max_early_senders)"));
}

StreamResponsePB Registry::OnBatch(const TransmitDataRequestPB& request, const Delivery& delivery) {
  std::unique_lock lock(mutex_);
  const Route route = RouteLocked(request.channel());
  lock.unlock();
  return route.inbox ? route.inbox->OnBatch(request, delivery) : route.answer.value_or(ChannelIsNotOpen());
}

StreamResponsePB Registry::OnEnd(const EndDataStreamRequestPB& request) {
  common::Afterwards afterwards;
  std::unique_lock lock(mutex_);
  const Route route = RouteLocked(request.channel());
  if (route.answer) return *route.answer;
  if (route.inbox) {
    lock.unlock();
    return route.inbox->OnEnd(request);
  }
  const Status failure = common::FromProto(request.failure());
  if (failure.ok()) return ChannelIsNotOpen();

  // So that the receiver, if it is ever created, does not wait for this sender.
  const ReceiverId id = ReceiverOf(request.channel());
  const Status outcome = AboutChannel(request.channel().sender(), id, failure);
  closed_.Add(id, {.failure = outcome, .awaited = {}, .created = false});
  for (EarlyPoll& poll : TakeEarlyLocked(id))
    afterwards.Run(std::bind_front(std::move(poll.respond), FinalResponse(outcome)));
  return FinalResponse(outcome);
}

StreamStats Registry::GetStats() const {
  const std::lock_guard lock(mutex_);
  return {open_.size(), early_.size(), closed_.size(), *shared_->uncopied_bytes};
}

Registry::Route Registry::RouteLocked(const ChannelPB& channel) {
  const bool was_open = channel.manager_token() != 0;
  if (was_open && channel.manager_token() != token_) {
    return {.answer = FinalResponse(Status::Aborted("the receiver's process has restarted"))};
  }
  const ReceiverId id = ReceiverOf(channel);
  if (const auto found = open_.find(id); found != open_.end()) return {.inbox = found->second};
  if (const Status* const outcome = closed_.Find(id); outcome != nullptr) {
    Route route{.answer = FinalResponse(*outcome)};
    closed_.Reached(id, channel.sender());
    return route;
  }
  if (was_open) {
    // It may have failed, so this must not pass for Close.
    return {.answer = FinalResponse(Status::Aborted(
                "the receiver has ended, too long ago to say how (StreamOptions::max_closed_receivers)"))};
  }
  return shut_down_ ? Route{.answer = FinalResponse(ManagerIsGone())} : Route{};
}

std::vector<Registry::EarlyPoll> Registry::TakeEarlyLocked(const ReceiverId& id) {
  std::vector<EarlyPoll> polls;
  const auto [first, last] = early_.equal_range(id);
  for (auto poll = first; poll != last; ++poll) {
    early_bytes_ -= poll->second.request.size();
    polls.push_back(std::move(poll->second));
  }
  early_.erase(first, last);
  return polls;
}

void Registry::KeepBeatingLocked() {
  if (std::exchange(beating_, true)) return;
  shared_->io_threads->RunAfter(shared_->options.heartbeat_interval, [weak = weak_from_this()] {
    if (const std::shared_ptr<Registry> self = weak.lock()) self->OnHeartbeat();
  });
}

void Registry::OnHeartbeat() {
  std::unique_lock lock(mutex_);
  const auto open = open_;
  const auto early = std::exchange(early_, {});
  early_bytes_ = 0;
  beating_ = false;
  if (!open.empty()) KeepBeatingLocked();
  lock.unlock();
  for (const auto& [id, inbox] : open) inbox->OnHeartbeat();
  for (const auto& [id, poll] : early) poll.respond(StreamResponsePB());
}

}  // namespace krpc::exchange::internal
