// The senders' calls. inbox_consuming.cc has the consumer's side.
#include "stream/inbox.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "batch/columns.h"
#include "stream/unpacker.h"

namespace krpc::exchange::internal {

using krpc::internal::After;
using krpc::internal::DurationText;

Inbox::Inbox(std::shared_ptr<const SharedState> shared, ReceiverOptions options)
    : shared_(std::move(shared)),
      options_(std::move(options)),
      sources_(options_.senders),
      queues_(merging() ? options_.senders : 1),
      open_sources_(options_.senders),
      ledger_(options_.buffer_bytes, options_.senders, merging()) {}

void Inbox::OnPoll(const TransmitDataRequestPB& request, Respond respond, bool early) {
  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  const size_t sender = request.channel().sender();
  const bool opening = request.channel().manager_token() == 0;
  if (early) ++stats_.early_senders;
  const bool heard =
      Hear(request.channel(), opening, afterwards) &&
      (!opening || Require(CheckFormats(request).Prepend("its schema is not the receiver's"), sender, afterwards)) &&
      (!opening || !request.has_routing() ||
       Require(agreement_.Admit(sender, request.routing()), sender, afterwards)) &&
      NoteWanted(request, afterwards);
  const uint64_t needed = request.wanted_credit().empty() || !heard ? 0 : request.wanted_credit(1);
  if (!heard || opening || sources_[sender].ended || (needed != 0 && needed <= ledger_.credit(sender))) {
    return afterwards.Run(std::bind_front(std::move(respond), ResponseFor(sender)));
  }
  AnswerPoll(sender, afterwards);
  sources_[sender].poll = {std::move(respond), needed};
  if (needed == 0) return;
  ++stats_.calls_deferred;
  deferred_.Begin(shared_->Now());
}

StreamResponsePB Inbox::OnBatch(const TransmitDataRequestPB& request, const Delivery& delivery) {
  const size_t sender = request.channel().sender();
  const TimePoint dispatched = shared_->Now();
  const auto about_batch = [&request](const Status& status) {
    return status.ok() ? status : status.Prepend("batch " + std::to_string(request.sequence()));
  };
  const Unpacker unpacker(options_, request.batch(), delivery);
  const Status checked = about_batch(unpacker.Check(shared_->options.max_batch_bytes));
  {
    common::Afterwards afterwards;
    const std::lock_guard lock(mutex_);
    if (!Hear(request.channel(), /*opening=*/false, afterwards) || !Require(checked, sender, afterwards) ||
        !NoteWanted(request, afterwards) || !NeedsBatch(request, unpacker.charge(), afterwards)) {
      return ResponseFor(sender);
    }
  }

  // A copy may be decoded meanwhile. Neither is acknowledged until one is safe.
  Result<Decoded> decoded = unpacker.Unpack(*shared_);
  const TimePoint unpacked = shared_->Now();

  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  if (!outcome_ && NeedsBatch(request, unpacker.charge(), afterwards) &&
      Require(about_batch(decoded.status()), sender, afterwards)) {
    ++stats_.batches_received;
    stats_.bytes_received += unpacker.travelled_bytes();
    stats_.dispatch_time += dispatched - std::min(delivery.arrived, dispatched);
    stats_.deserialize_time += unpacked - dispatched;
    Accept(request.sequence(), {decoded->batch, sender, unpacker.charge(), std::move(decoded->bindings)}, afterwards);
  }
  StreamResponsePB response = ResponseFor(sender);
  response.set_receiver_nanos(std::chrono::nanoseconds(unpacked - std::min(delivery.arrived, dispatched)).count());
  return response;
}

StreamResponsePB Inbox::OnEnd(const EndDataStreamRequestPB& request) {
  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  const size_t sender = request.channel().sender();
  const Status failure = common::FromProto(request.failure());
  if (!Hear(request.channel(), /*opening=*/!failure.ok(), afterwards) || sources_[sender].ended ||
      !Require(failure, sender, afterwards)) {
    return ResponseFor(sender);
  }

  Source& source = sources_[sender];
  const auto text = [](const StreamTotalsPB& totals) {
    return std::to_string(totals.batches()) + " batches, " + std::to_string(totals.rows()) + " rows and " +
           std::to_string(totals.charge()) + " bytes";
  };
  if (const std::string sent = text(request.totals()), got = text(source.enqueued);
      sent != got || !source.ahead.empty()) {
    Require(Status::Corruption("it ended after " + sent + ", but " + got + " arrived in order"), sender, afterwards);
    return ResponseFor(sender);
  }
  source.ended = true;
  afterwards.Drop(std::exchange(source.dictionaries, {}));
  --open_sources_;
  ++stats_.ends_received;
  AnswerPoll(sender, afterwards);
  ledger_.End(sender, source.enqueued.charge(), raised_);
  AnswerRaised(afterwards);
  WakeIfReady(afterwards);
  return ResponseFor(sender);
}

void Inbox::OnHeartbeat() {
  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  const StreamOptions& limits = shared_->options;
  const TimePoint now = shared_->Now();
  for (size_t sender = 0; sender < sources_.size() && !outcome_; ++sender) {
    const Source& source = sources_[sender];
    if (source.token == 0 && now >= After(first_take_at_, limits.start_timeout)) {
      Require(Status::TimedOut("it did not appear in " + DurationText(limits.start_timeout) +
                               " (StreamOptions::start_timeout)"),
              sender, afterwards);
    } else if (source.token != 0 && !source.ended && now >= After(source.heard_at, limits.silence_timeout)) {
      Require(Status::TimedOut("it has been silent for " + DurationText(limits.silence_timeout) +
                               " (StreamOptions::silence_timeout)"),
              sender, afterwards);
    }
    AnswerPoll(sender, afterwards);
  }
}

bool Inbox::Require(const Status& status, size_t sender, common::Afterwards& afterwards) {
  if (status.ok()) return true;
  EndLocked(Outcome::Failed(AboutChannel(sender, options_.id, status)), afterwards);
  return false;
}

bool Inbox::Hear(const ChannelPB& channel, bool opening, common::Afterwards& afterwards) {
  if (outcome_) return false;
  const size_t sender = channel.sender();
  const auto refuse = [&](const std::string& why) { return Require(Status::InvalidArgument(why), sender, afterwards); };
  if (sender >= sources_.size()) {
    return refuse("the receiver has only " + std::to_string(sources_.size()) + " senders, which are numbered from 0");
  }
  Source& source = sources_[sender];
  if (source.token == 0 && opening) source.token = channel.sender_token();
  if (source.token == 0) return refuse("it did not open its channel");
  if (source.token != channel.sender_token()) return refuse("two senders have that number");
  source.heard_at = shared_->Now();
  return true;
}

Status Inbox::CheckFormats(const TransmitDataRequestPB& request) const {
  const Schema& schema = options_.schema;
  KRPC_RETURN_IF_ERROR(CheckColumnCount(schema, request.column_formats_size()));
  for (int i = 0; i < request.column_formats_size(); ++i)
    KRPC_RETURN_IF_ERROR(CheckFormat(schema, i, request.column_formats(i)));
  return {};
}

bool Inbox::NoteWanted(const TransmitDataRequestPB& request, common::Afterwards& afterwards) {
  const size_t sender = request.channel().sender();
  const std::span<const uint64_t> wanted(request.wanted_credit().data(), request.wanted_credit_size());
  if (wanted.empty()) return true;
  if (wanted.size() < 2 || wanted.size() > kMostWantedBatches + 1 || wanted.front() > ledger_.credit(sender) ||
      std::ranges::adjacent_find(wanted, std::greater_equal()) != wanted.end()) {
    return Require(Status::Corruption("its request for credit is malformed"), sender, afterwards);
  }
  const size_t largest = shared_->options.max_batch_bytes;
  if (std::ranges::adjacent_find(wanted, [=](uint64_t start, uint64_t end) { return end - start > largest; }) !=
      wanted.end()) {
    return Require(Status::InvalidArgument("it has a batch over the receiver's StreamOptions::max_batch_bytes"), sender,
                   afterwards);
  }
  if (sources_[sender].ended) return true;
  ledger_.Want(sender, wanted, raised_);
  AnswerRaised(afterwards);
  return true;
}

bool Inbox::NeedsBatch(const TransmitDataRequestPB& request, size_t charge, common::Afterwards& afterwards) {
  const size_t sender = request.channel().sender();
  const Source& source = sources_[sender];
  if (request.sequence() < source.enqueued.batches() || source.ahead.contains(request.sequence())) {
    ++stats_.duplicate_batches;
    return false;
  }
  if (!source.ended && source.accepted_charge + charge <= ledger_.credit(sender)) return true;
  return Require(Status::Corruption(source.ended ? "it sent a batch after its end" : "it sent a batch without credit"),
                 sender, afterwards);
}

void Inbox::Accept(uint64_t sequence, Entry entry, common::Afterwards& afterwards) {
  Source& source = sources_[entry.sender];
  std::list<Entry>& queue = queues_[merging() ? entry.sender : 0];
  source.accepted_charge += entry.charge;
  stats_.queued_bytes += entry.charge;
  stats_.peak_queued_bytes = std::max(stats_.peak_queued_bytes, stats_.queued_bytes);
  source.ahead.emplace(sequence, std::move(entry));

  StreamTotalsPB& totals = source.enqueued;
  while (!source.ahead.empty() && source.ahead.begin()->first == totals.batches()) {
    Entry& next = queue.emplace_back(std::move(source.ahead.begin()->second));
    source.ahead.erase(source.ahead.begin());
    if (!Require(next.bindings.Bind(source.dictionaries), next.sender, afterwards)) return;
    totals.set_batches(totals.batches() + 1);
    totals.set_rows(totals.rows() + next.batch.rows());
    totals.set_charge(totals.charge() + next.charge);
    ++stats_.batches_enqueued;
  }
  WakeIfReady(afterwards);
}

StreamResponsePB Inbox::ResponseFor(size_t sender) const {
  if (outcome_) return FinalResponse(outcome_->for_senders);
  StreamResponsePB response;
  response.set_state(StreamResponsePB::OPEN);
  response.set_credit(ledger_.credit(sender));
  if (merging() && wait_ && wait_->sender != sender) response.set_awaited_sender(wait_->sender);
  return response;
}

void Inbox::AnswerPoll(size_t sender, common::Afterwards& afterwards) {
  std::optional<HeldPoll>& poll = sources_[sender].poll;
  if (!poll) return;
  if (poll->needed_credit != 0) deferred_.End(shared_->Now());
  afterwards.Run(std::bind_front(std::move(poll->respond), ResponseFor(sender)));
  poll.reset();
}

void Inbox::AnswerRaised(common::Afterwards& afterwards) {
  for (const size_t sender : raised_) {
    const std::optional<HeldPoll>& poll = sources_[sender].poll;
    if (poll && poll->needed_credit != 0 && poll->needed_credit <= ledger_.credit(sender))
      AnswerPoll(sender, afterwards);
  }
  raised_.clear();
}

}  // namespace krpc::exchange::internal
