// Driving the channels. outbox_watch.cc has the time-outs and the slow waits.
#include "stream/outbox.h"

#include <algorithm>
#include <utility>

#include "stream/agreement.h"
#include "stream/router.h"
#include "waiting.h"

namespace krpc::exchange::internal {
namespace {

constexpr Duration kFirstPause = std::chrono::milliseconds(1);
constexpr Duration kLongestPause = std::chrono::seconds(1);

size_t WeightOfDictionary(const EncodedBatch& values) {
  return values.copied_bytes + (values.shares_batch() ? BytesOf(values.header) : 0);
}

}  // namespace

Outbox::Path::Path(Peers& peers, const std::shared_ptr<Registry>& registry, const Outbox& outbox, size_t index,
                   uint64_t token)
    : channel(outbox.options_.max_batches_in_flight, registry->shared()->Now()),
      link(peers, registry, outbox.options_, outbox.routing_, index, token) {}

Outbox::Outbox(Peers& peers, const std::shared_ptr<Registry>& registry, SenderOptions options)
    : shared_(registry->shared()),
      options_(std::move(options)),
      routing_(RoutingOf(options_)),
      unfinished_channels_(options_.destinations.size()) {
  // Each channel has its own token, so that a receiver finds out if two of them lead to it. All stay odd, so none is 0.
  const uint64_t token = NewToken();
  for (size_t i = 0; i < options_.destinations.size(); ++i) {
    paths_.emplace_back(peers, registry, *this, i, token + 2 * i);
  }
}

void Outbox::Open() {
  Work work;
  {
    const std::lock_guard lock(mutex_);
    KeepBeating();
    for (size_t index = 0; index < paths_.size(); ++index) Pump(index, shared_->Now(), work);
  }
  Do(std::move(work));
}

std::pair<size_t, size_t> Outbox::RangeOf(size_t channel) const {
  return channel == Router::kEveryChannel ? std::pair(size_t{0}, paths_.size()) : std::pair(channel, channel + 1);
}

Outbox::Audience Outbox::AudienceOf(size_t channel) const {
  const std::lock_guard lock(mutex_);
  Audience audience;
  for (auto [index, end] = RangeOf(channel); index < end; ++index) {
    const Path& path = paths_[index];
    if (!path.channel.done())
      (path.link.IsLocal(path.channel.manager_token()) ? audience.local : audience.remote) = true;
  }
  return audience;
}

void Outbox::Push(size_t channel, const std::shared_ptr<Parcel>& parcel, Work& work) {
  const std::lock_guard lock(mutex_);
  const TimePoint now = shared_->Now();
  const auto [first, end] = RangeOf(channel);
  // Senders start at different channels, so that a broadcast does not reach one receiver from all at once.
  for (size_t i = 0; i < end - first; ++i) {
    const size_t index = first + (i + options_.sender) % (end - first);
    if (paths_[index].channel.done()) continue;
    ++parcel->holders;
    paths_[index].channel.Push(parcel, now);
    Pump(index, now, work);
  }
  if (parcel->holders > 0) CountIn(*parcel);
}

void Outbox::CountIn(const Parcel& parcel) {
  stats_.buffered_bytes += parcel.weight;
  for (const auto& [number, values] : parcel.dictionaries) {
    if (parcels_of_dictionary_[values.get()]++ == 0) stats_.buffered_bytes += WeightOfDictionary(*values);
  }
  stats_.peak_buffered_bytes = std::max(stats_.peak_buffered_bytes, stats_.buffered_bytes);
}

void Outbox::CountOut(const Parcel& parcel) {
  stats_.buffered_bytes -= parcel.weight;
  for (const auto& [number, values] : parcel.dictionaries) {
    if (--parcels_of_dictionary_[values.get()] > 0) continue;
    parcels_of_dictionary_.erase(values.get());
    stats_.buffered_bytes -= WeightOfDictionary(*values);
  }
}

void Outbox::Pump(size_t index, TimePoint now, Work& work) {
  Channel& channel = paths_[index].channel;
  while (std::optional<Channel::Call> call = channel.NextCall(now)) {
    if (call->kind == Channel::Call::Kind::kBatch) in_flight_.Begin(now);
    work.calls.emplace_back(index, Link::Envelope{std::move(*call), channel.manager_token(), channel.totals()});
  }
}

// A local call returns at once and may lead to more, so this loops where a callback would nest.
void Outbox::Do(Work work) {
  while (!work.calls.empty()) {
    for (const auto& [index, envelope] : std::exchange(work.calls, {})) {
      const TimePoint sent_at = shared_->Now();
      const std::optional<StreamResponsePB> at_once =
          paths_[index].link.Send(envelope, [self = shared_from_this(), index = index, call = envelope.call,
                                             sent_at](const Result<StreamResponsePB>& response) {
            Work more;
            self->OnReturn(index, call, sent_at, response, more);
            self->Do(std::move(more));
          });
      if (at_once) OnReturn(index, envelope.call, sent_at, *at_once, work);
    }
    work.released.clear();
  }
  for (const size_t index : work.closed) paths_[index].link.Stop();
  for (const auto& [index, manager_token] : work.abandoned) paths_[index].link.SendFailure(manager_token, status());
  std::ranges::for_each(work.wakers, Wake);
}

void Outbox::OnReturn(size_t index, const Channel::Call& call, TimePoint sent_at,
                      const Result<StreamResponsePB>& response, Work& work) {
  const std::lock_guard lock(mutex_);
  if (call.kind == Channel::Call::Kind::kBatch) in_flight_.End(shared_->Now());
  Channel& channel = paths_[index].channel;
  // This may have been the last reply that a blocked sender was sleeping through.
  if (in_flight_.count() == 0 && stats_.buffered_bytes < wake_below_) EndWait(work);
  if (channel.done()) return;
  const uint64_t counted = call.kind == Channel::Call::Kind::kPoll ? 0 : 1;
  if (const Status verdict = response.ok() ? common::FromProto(response->status()) : Status(); !verdict.ok()) {
    stats_.call_failures += counted;
    return FailChannel(index, verdict, work);
  }
  if (response.ok()) {
    stats_.call_successes += counted;
    OnResponse(index, call, sent_at, *response, work);
  } else if (common::IsTransient(response.status())) {
    stats_.call_retries += counted;
    if (const int failures = channel.OnFailure(call, response.status()); failures > 0) {
      common::Environment& environment = *shared_->environment;
      environment.RunAfter(environment.Backoff(failures, kFirstPause, kLongestPause), [weak = weak_from_this(), index] {
        if (const std::shared_ptr<Outbox> self = weak.lock()) self->OnResume(index);
      });
    }
  } else {
    stats_.call_failures += counted;
    return FailChannel(index, response.status(), work);
  }
  Pump(index, shared_->Now(), work);
}

void Outbox::OnResponse(size_t index, const Channel::Call& call, TimePoint sent_at, const StreamResponsePB& response,
                        Work& work) {
  const TimePoint now = shared_->Now();
  Path& path = paths_[index];
  if (call.parcel != nullptr && response.state() == StreamResponsePB::OPEN) {
    const Parcel& parcel = *call.parcel;
    const bool handed_over = parcel.batch && path.link.IsLocal(path.channel.manager_token());
    const auto round_trip = static_cast<uint64_t>(std::chrono::nanoseconds(now - sent_at).count());
    const Duration at_receiver = std::chrono::nanoseconds(std::min(response.receiver_nanos(), round_trip));
    ++stats_.batches_sent;
    stats_.rows_sent += parcel.rows;
    stats_.bytes_sent += handed_over ? parcel.decoded_bytes : parcel.encoded->stored_bytes;
    stats_.uncompressed_bytes += parcel.decoded_bytes;
    stats_.receiver_time += at_receiver;
    stats_.network_time += now - sent_at - at_receiver;
  }
  Parcels released;
  path.channel.OnResponse(call, response, now, released);
  Release(std::move(released), work);
  if (!path.channel.done()) return;
  ++(path.channel.state() == Channel::State::kEnded ? stats_.ends_sent : closed_channels_);
  work.closed.push_back(index);
  if (--unfinished_channels_ > 0) return;
  cancel_heartbeat_();
  EndWait(work);
}

void Outbox::OnResume(size_t index) {
  Work work;
  {
    const std::lock_guard lock(mutex_);
    paths_[index].channel.Resume();
    Pump(index, shared_->Now(), work);
  }
  Do(std::move(work));
}

void Outbox::Release(Parcels parcels, Work& work) {
  for (std::shared_ptr<Parcel>& parcel : parcels) {
    if (--parcel->holders == 0) CountOut(*parcel);
    work.released.push_back(std::move(parcel));
  }
  // While more replies are coming, the sender sleeps until it has room for several batches.
  const size_t wake_below = in_flight_.count() > 0 ? wake_below_ - wake_below_ / 8 : wake_below_;
  if (stats_.buffered_bytes < wake_below) EndWait(work);
}

void Outbox::Finish() {
  Work work;
  {
    const std::lock_guard lock(mutex_);
    const TimePoint now = shared_->Now();
    for (size_t index = 0; index < paths_.size(); ++index) {
      paths_[index].channel.Finish(now);
      Pump(index, now, work);
    }
  }
  Do(std::move(work));
}

Result<bool> Outbox::HasRoom(size_t limit, const Waker& waker) {
  Waker replaced;  // The application's, so it is destroyed without the lock.
  const std::lock_guard lock(mutex_);
  if (!failure_.ok()) return failure_;
  replaced = SetWait(stats_.buffered_bytes >= limit, limit, waker);
  return stats_.buffered_bytes < limit;
}

Result<bool> Outbox::HasFinished(const Waker& waker) {
  Waker replaced;
  const std::lock_guard lock(mutex_);
  if (!failure_.ok()) return failure_;
  replaced = SetWait(unfinished_channels_ > 0, /*wake_below=*/0, waker);
  return unfinished_channels_ == 0;
}

Waker Outbox::SetWait(bool waits, size_t wake_below, const Waker& waker) {
  if (waits != (blocked_.count() > 0)) waits ? blocked_.Begin(shared_->Now()) : blocked_.End(shared_->Now());
  wake_below_ = waits ? wake_below : 0;
  return std::exchange(waker_, waits ? waker : nullptr);
}

void Outbox::EndWait(Work& work) {
  if (blocked_.count() > 0) work.wakers.push_back(SetWait(/*waits=*/false, 0, nullptr));
}

void Outbox::Fail(const Status& failure) {
  Work work;
  Fail(failure, work);
  Do(std::move(work));
}

void Outbox::Fail(const Status& failure, Work& work) {
  const std::lock_guard lock(mutex_);
  FailLocked(failure, work);
}

void Outbox::FailChannel(size_t index, const Status& failure, Work& work) {
  FailLocked(failure.Prepend("sending to " + DestinationText(options_.destinations[index])), work);
}

void Outbox::FailLocked(const Status& failure, Work& work) {
  if (!failure_.ok()) return;
  failure_ = failure;
  Parcels released;
  for (size_t index = 0; index < paths_.size(); ++index) {
    Channel& channel = paths_[index].channel;
    if (channel.done()) continue;
    channel.Close(shared_->Now(), released);
    work.closed.push_back(index);
    work.abandoned.emplace_back(index, channel.manager_token());
  }
  Release(std::move(released), work);
  cancel_heartbeat_();
  EndWait(work);
}

Status Outbox::status() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

bool Outbox::receivers_closed() const {
  const std::lock_guard lock(mutex_);
  return closed_channels_ == paths_.size();
}

void Outbox::AddSerializeTime(Duration time) {
  const std::lock_guard lock(mutex_);
  stats_.serialize_time += time;
}

SenderStats Outbox::GetStats() const {
  const std::lock_guard lock(mutex_);
  const TimePoint now = shared_->Now();
  SenderStats stats = stats_;
  stats.in_flight_time = in_flight_.total(now);
  stats.blocked_time = blocked_.total(now);
  for (const Path& path : paths_) stats.credit_wait_time += path.channel.credit_wait_time(now);
  return stats;
}

}  // namespace krpc::exchange::internal
