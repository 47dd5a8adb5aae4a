// Time-outs and slow waits. outbox.cc drives the channels.
#include <glog/logging.h>

#include <utility>

#include "base/text.h"
#include "base/user_code.h"
#include "stream/outbox.h"

namespace krpc::exchange {
namespace internal {
namespace {

std::string CauseText(const SlowWait& wait) {
  switch (wait.cause) {
    case SlowWait::Cause::kNetwork:
      return "the network is to blame, or the process is down or stuck: calls are not answered";
    case SlowWait::Cause::kServerBusy:
      return "the receiver is to blame: its server refuses calls";
    case SlowWait::Cause::kReceiverNotCreated:
      return "the receiver is to blame: it has not been created";
    case SlowWait::Cause::kOtherSender:
      return "sender " + std::to_string(wait.awaited_sender.value_or(0)) +
             " is to blame: the receiver merges, and is waiting for that sender's rows";
    case SlowWait::Cause::kConsumer:
      break;
  }
  return "the receiver is to blame: its consumer is not taking batches";
}

}  // namespace

std::string DestinationText(const Destination& destination) {
  return destination.receiver.ToString() +
         (destination.address ? " at " + destination.address->ToString() : " in this process");
}

void Outbox::KeepBeating() {
  cancel_heartbeat_ = shared_->environment->RunAfter(shared_->options.heartbeat_interval, [weak = weak_from_this()] {
    if (const std::shared_ptr<Outbox> self = weak.lock()) self->OnHeartbeat();
  });
}

void Outbox::OnHeartbeat() {
  Work work;
  std::unique_lock lock(mutex_);
  const TimePoint now = shared_->Now();
  for (size_t index = 0; index < paths_.size(); ++index) {
    const Status timely = paths_[index].channel.CheckTimeouts(shared_->options, now);
    if (!timely.ok()) FailChannel(index, timely, work);
  }
  const std::optional<SlowWait> slow = FindSlowWait(now);
  if (failure_.ok() && unfinished_channels_ > 0) KeepBeating();
  lock.unlock();

  Do(std::move(work));
  if (!slow) return;
  if (const auto& report = shared_->options.on_slow_wait) {
    krpc::internal::RunLoggingExceptions("StreamOptions::on_slow_wait", [&] { report(*slow); });
  } else {
    LOG(WARNING) << slow->ToString();
  }
}

std::optional<SlowWait> Outbox::FindSlowWait(TimePoint now) {
  const Duration threshold = shared_->options.slow_wait_threshold;
  size_t slowest = 0;
  size_t slow_channels = 0;
  for (size_t index = 0; index < paths_.size(); ++index) {
    const Duration waited = paths_[index].channel.waited(now);
    if (waited >= threshold) ++slow_channels;
    if (waited > paths_[slowest].channel.waited(now)) slowest = index;
  }
  if (slow_channels == 0) return {};

  const Channel& channel = paths_[slowest].channel;
  const Duration waited = channel.waited(now);
  const SlowWait::Cause cause = channel.cause_of_wait(shared_->options, now);
  const bool same_wait = reported_ && reported_->since == now - waited && reported_->cause == cause;
  if (same_wait && waited / 2 < reported_->waited) return {};
  reported_ = {now - waited, waited, cause};
  return SlowWait{.sender = options_.sender,
                  .destination = options_.destinations[slowest],
                  .cause = cause,
                  .waited = waited,
                  .error = channel.last_failure(),
                  .other_channels = slow_channels - 1,
                  .awaited_sender = cause == SlowWait::Cause::kOtherSender ? channel.awaited_sender() : std::nullopt};
}

}  // namespace internal

std::string SlowWait::ToString() const {
  std::string text = "slow exchange: sender " + std::to_string(sender) + " has waited " +
                     krpc::internal::DurationText(waited) + " for " + internal::DestinationText(destination) + "; " +
                     internal::CauseText(*this);
  if (!error.ok()) text += " (" + krpc::internal::Quoted(error.ToString()) + ")";
  if (other_channels > 0) text += "; " + std::to_string(other_channels) + " more of its channels are slow";
  return text;
}

}  // namespace krpc::exchange
