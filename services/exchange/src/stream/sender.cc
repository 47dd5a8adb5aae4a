#include <krpc/exchange/sender.h>

#include <algorithm>
#include <set>
#include <utility>

#include "batch/columns.h"
#include "common/reachable.h"
#include "stream/producer.h"

namespace krpc::exchange {
namespace internal {
namespace {

Status LeftInHand() {
  return Status::IllegalState("TrySend gave false, and was not called again with the same batch until it gave true");
}

}  // namespace

Status Producer::Check(const SenderOptions& options, const StreamOptions& limits) {
  const auto mistake = [](const std::string& what) { return Status::InvalidArgument("SenderOptions::" + what); };
  if (options.destinations.empty() || options.destinations.size() > kMostChannels) {
    return mistake("destinations must name from 1 to " + std::to_string(kMostChannels) + " receivers, not " +
                   std::to_string(options.destinations.size()));
  }
  if (options.sender >= kMostChannels) return mistake("sender must be below " + std::to_string(kMostChannels));
  std::set<std::string> named;
  for (const Destination& destination : options.destinations) {
    if (destination.address) {
      KRPC_RETURN_IF_ERROR(common::CheckReachable(*destination.address).Prepend("SenderOptions::destinations"));
    }
    const auto [text, is_new] = named.insert(DestinationText(destination));
    if (!is_new) return mistake("destinations has " + *text + " twice");
  }
  if ((options.partitioning == Partitioning::kHash) == options.hash_columns.empty()) {
    return mistake("hash_columns must be given for Partitioning::kHash, and for no other");
  }
  for (const size_t column : options.hash_columns) {
    KRPC_RETURN_IF_ERROR(CheckColumnIndex(options.schema, column, "SenderOptions::hash_columns"));
  }
  if (options.buffer_bytes == 0 || options.batch_bytes == 0 || options.max_batches_in_flight == 0 ||
      options.flush_interval <= Duration::zero()) {
    return mistake("buffer_bytes, batch_bytes, max_batches_in_flight and flush_interval must be above 0");
  }
  if (options.batch_bytes > limits.max_batch_bytes / 8) {
    return mistake("batch_bytes can be at most an eighth of StreamOptions::max_batch_bytes");
  }
  return {};
}

Producer::Producer(std::shared_ptr<Outbox> outbox)
    : outbox_(std::move(outbox)),
      packer_(std::make_shared<Packer>(outbox_)),
      on_stop_(outbox_->options().stop_token, [this] { outbox_->Fail(Status::Aborted("the sender was cancelled")); }) {}

Producer::~Producer() { outbox_->Fail(Status::Aborted("the sender was destroyed before it had finished")); }

Result<bool> Producer::TrySend(const Result<Batch>& batch, const Waker& waker) {
  const Status taken = TakeInHand(batch);
  Result<bool> done = taken.ok() ? SendInHand(waker) : taken;
  if (!done.ok() || *done) in_hand_.reset();
  return done;
}

Status Producer::TakeInHand(const Result<Batch>& batch) {
  KRPC_RETURN_IF_ERROR(outbox_->status());
  if (finished_) return Status::IllegalState("Send was called after Finish");
  if (in_hand_) return batch.ok() && BatchAccess::IsSame(*batch, in_hand_->given) ? Status() : Fail(LeftInHand());
  const Result<Batch> checked = batch.ok() ? BatchAccess::WithSchema(*batch, outbox_->options().schema) : batch;
  if (!checked.ok()) return Fail(checked.status().Prepend("bad batch"));
  in_hand_ = InHand{*batch, *checked};
  return {};
}

Result<bool> Producer::SendInHand(const Waker& waker) {
  while (in_hand_->next_row < in_hand_->checked.rows()) {
    Result<bool> has_room = outbox_->HasRoom(packer_->outbox_bytes(), waker);
    if (!has_room.ok() || !*has_room) return has_room;
    const Batch slice = SliceFrom(in_hand_->checked, in_hand_->next_row);
    in_hand_->next_row += slice.rows();
    packer_->Add(slice);
  }
  KRPC_RETURN_IF_ERROR(outbox_->status());
  return true;
}

Batch Producer::SliceFrom(const Batch& batch, size_t first_row) const {
  const size_t weight = packer_->WeightOf(batch);
  const size_t limit = packer_->slice_bytes();
  if (batch.rows() <= 1 || weight <= limit + limit / 8) return batch;
  // Whole bytes of a bitmap need no shifting. A slice with more than its part of the strings is sliced again.
  const size_t parts = (weight + limit - 1) / limit;
  size_t rows = (batch.rows() + parts - 1) / parts;
  if (rows >= 64) rows = (rows + 7) / 8 * 8;
  return SliceFrom(batch.Slice(first_row, rows), 0);
}

Result<bool> Producer::TryFinish(const Waker& waker) {
  if (std::exchange(in_hand_, std::nullopt)) return Fail(LeftInHand());
  if (!finished_) {
    KRPC_RETURN_IF_ERROR(Flush());
    finished_ = true;
    outbox_->Finish();
  }
  return outbox_->HasFinished(waker);
}

Status Producer::Flush() {
  KRPC_RETURN_IF_ERROR(outbox_->status());
  packer_->Flush();
  return outbox_->status();
}

Status Producer::Block(const Attempt& attempt) {
  if (!IoThreads::OnIoThread()) return blocker_.Until(attempt);
  return Fail(Status::IllegalState("a Sender would block an I/O thread: use SendAsync and FinishAsync there"));
}

Task<Status> Producer::Await(Attempt attempt) {
  const Status status = co_await AwaitUntil(outbox_->shared().io_threads, std::move(attempt));
  if (!status.IsAborted()) co_return status;
  // The task may have been stopped in the middle of a batch.
  in_hand_.reset();
  co_return Fail(status);
}

// The receivers are told, so that they do not take the stream for complete.
Status Producer::Fail(const Status& failure) {
  outbox_->Fail(failure);
  return outbox_->status();
}

}  // namespace internal

double SenderStats::network_throughput() const {
  const double seconds = std::chrono::duration<double>(in_flight_time).count();
  return seconds > 0 ? static_cast<double>(bytes_sent) / seconds : 0;
}

Sender::Sender(std::unique_ptr<internal::Producer> producer) : producer_(std::move(producer)) {}
Sender::Sender(Sender&&) noexcept = default;
Sender& Sender::operator=(Sender&&) noexcept = default;
Sender::~Sender() = default;

Status Sender::Send(const Batch& batch) { return producer_->Block(producer_->Sending(batch)); }
Status Sender::Send(ArrowArray* array) { return producer_->Block(producer_->Sending(Batch::Import(schema(), array))); }
Status Sender::Flush() { return producer_->Flush(); }
Status Sender::Finish() { return producer_->Block(producer_->Finishing()); }

Task<Status> Sender::SendAsync(Batch batch) { return producer_->Await(producer_->Sending(std::move(batch))); }
Task<Status> Sender::SendAsync(ArrowArray* array) {
  return producer_->Await(producer_->Sending(Batch::Import(schema(), array)));
}
Task<Status> Sender::FinishAsync() { return producer_->Await(producer_->Finishing()); }

Result<bool> Sender::TrySend(const Batch& batch, const Waker& waker) { return producer_->TrySend(batch, waker); }
Result<bool> Sender::TryFinish(const Waker& waker) { return producer_->TryFinish(waker); }

void Sender::Cancel(const Status& reason) {
  producer_->outbox().Fail(reason.ok() ? Status::Aborted("the sender was cancelled") : reason);
}

bool Sender::receivers_closed() const { return producer_->outbox().receivers_closed(); }
const Schema& Sender::schema() const { return producer_->outbox().options().schema; }
SenderStats Sender::GetStats() const { return producer_->outbox().GetStats(); }

}  // namespace krpc::exchange
