#include "stream/channel.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "stream/credit_ledger.h"

namespace krpc::exchange::internal {

void Channel::Push(std::shared_ptr<Parcel> parcel, TimePoint now) {
  if (!has_work()) progress_at_ = now;
  totals_.set_batches(totals_.batches() + 1);
  totals_.set_rows(totals_.rows() + parcel->rows);
  totals_.set_charge(totals_.charge() + parcel->charge);
  window_.push_back({std::move(parcel), totals_.charge()});
}

void Channel::Finish(TimePoint now) {
  if (!has_work()) progress_at_ = now;
  finishing_ = true;
}

std::optional<Channel::Call> Channel::NextCall(TimePoint now) {
  if (done() || paused_) return {};
  std::optional<Call> call = NextBatch();
  if (!call && state_ == State::kOpen && finishing_ && window_.empty() && !end_in_flight_) {
    end_in_flight_ = true;
    call = Call{.kind = Call::Kind::kEnd};
  }
  if (!call) {
    SetStarved(!window_.empty() && !has_unacknowledged(), now);
    call = NextPoll();
  }
  if (call) call->round = round_;
  return call;
}

std::optional<Channel::Call> Channel::NextBatch() {
  // While calls are failing, one is enough to find out when that stops.
  if (batches_in_flight_ >= (failures_ > 0 ? 1 : max_in_flight_)) return {};
  uint64_t sequence = next_sequence_;
  if (!to_resend_.empty()) {
    sequence = to_resend_.back();
    to_resend_.pop_back();
  } else if (sequence < end_sequence() && slot(sequence).end <= credit_) {
    ++next_sequence_;
  } else {
    return {};
  }
  ++batches_in_flight_;
  return Call{Call::Kind::kBatch, sequence, slot(sequence).parcel, WantedCredit()};
}

// While batches are in flight, their replies bring the news.
std::optional<Channel::Call> Channel::NextPoll() {
  if (has_unacknowledged() || end_in_flight_) return {};
  Call poll{.wanted_credit = state_ == State::kOpen ? WantedCredit() : std::vector<uint64_t>()};
  if (poll.wanted_credit.empty() ? polls_in_flight_ > 0 : poll.wanted_credit[1] == credit_polled_for_) return {};
  if (!poll.wanted_credit.empty()) credit_polled_for_ = poll.wanted_credit[1];
  ++polls_in_flight_;
  return poll;
}

std::vector<uint64_t> Channel::WantedCredit() const {
  auto lacking = std::ranges::upper_bound(window_, credit_, {}, &Slot::end);
  if (lacking == window_.end()) return {};
  std::vector<uint64_t> boundaries{lacking->end - lacking->parcel->charge};
  for (; lacking != window_.end() && boundaries.size() <= kMostWantedBatches; ++lacking)
    boundaries.push_back(lacking->end);
  return boundaries;
}

void Channel::NoteReturn(const Call& call) {
  switch (call.kind) {
    case Call::Kind::kPoll:
      --polls_in_flight_;
      if (!call.wanted_credit.empty() && call.wanted_credit[1] == credit_polled_for_) credit_polled_for_ = 0;
      break;
    case Call::Kind::kBatch:
      --batches_in_flight_;
      break;
    case Call::Kind::kEnd:
      end_in_flight_ = false;
      break;
  }
}

void Channel::OnResponse(const Call& call, const StreamResponsePB& response, TimePoint now, Parcels& released) {
  if (response.state() == StreamResponsePB::CLOSED) {
    Close(now, released);
    // A consumer closes when it has seen the end, which may be before the reply to that has arrived.
    if (end_in_flight_) state_ = State::kEnded;
    return;
  }
  NoteReturn(call);
  // A poll that gets through says nothing of a batch that never does.
  if (call.kind != Call::Kind::kPoll || !has_unacknowledged()) {
    heard_at_ = now;
    failures_ = 0;
    last_failure_ = {};
  }
  if (response.state() != StreamResponsePB::OPEN) return;
  if (state_ == State::kOpening) manager_token_ = response.manager_token();
  state_ = call.kind == Call::Kind::kEnd ? State::kEnded : State::kOpen;
  credit_ = std::max(credit_, response.credit());
  awaited_sender_.reset();
  if (response.has_awaited_sender()) awaited_sender_ = response.awaited_sender();
  if (call.kind != Call::Kind::kBatch) return;

  progress_at_ = now;
  released.push_back(std::move(slot(call.sequence).parcel));
  for (; !window_.empty() && window_.front().parcel == nullptr; ++first_sequence_) window_.pop_front();
}

void Channel::Close(TimePoint now, Parcels& released) {
  state_ = State::kClosed;
  SetStarved(false, now);
  for (Slot& unsent : std::exchange(window_, {})) {
    if (unsent.parcel != nullptr) released.push_back(std::move(unsent.parcel));
  }
}

int Channel::OnFailure(const Call& call, const Status& failure) {
  NoteReturn(call);
  if (call.kind == Call::Kind::kBatch) {
    to_resend_.insert(std::ranges::upper_bound(to_resend_, call.sequence, std::greater()), call.sequence);
  }
  if (call.round != round_) return 0;
  ++round_;
  last_failure_ = failure;
  // After one broken connection, the next is likely to work.
  paused_ = ++failures_ > 1;
  return paused_ ? failures_ : 0;
}

Status Channel::CheckTimeouts(const StreamOptions& options, TimePoint now) const {
  using krpc::internal::After;
  using krpc::internal::DurationText;
  if (done()) return {};
  if (now >= After(heard_at_, options.silence_timeout)) {
    return Status::TimedOut("no answer for " + DurationText(options.silence_timeout) +
                            " (StreamOptions::silence_timeout)" +
                            (last_failure_.ok() ? "" : "; the last call got " + last_failure_.ToString()));
  }
  if (state_ == State::kOpening && has_work() && now >= After(progress_at_, options.start_timeout)) {
    return Status::TimedOut("the receiver was not created in " + DurationText(options.start_timeout) +
                            " (StreamOptions::start_timeout)");
  }
  return {};
}

SlowWait::Cause Channel::cause_of_wait(const StreamOptions& options, TimePoint now) const {
  using enum SlowWait::Cause;
  if (!last_failure_.ok()) {
    return last_failure_.IsRemoteError() || last_failure_.execution() == Execution::kRan ? kServerBusy : kNetwork;
  }
  if (has_unacknowledged() || end_in_flight_ || (now - heard_at_) / 2 > options.heartbeat_interval) return kNetwork;
  if (state_ == State::kOpening) return kReceiverNotCreated;
  return awaited_sender_ ? kOtherSender : kConsumer;
}

void Channel::SetStarved(bool starved, TimePoint now) {
  if (starved != (starved_.count() > 0)) starved ? starved_.Begin(now) : starved_.End(now);
}

}  // namespace krpc::exchange::internal
