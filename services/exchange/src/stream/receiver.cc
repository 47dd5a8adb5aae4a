#include <krpc/exchange/receiver.h>

#include <utility>

#include "stream/consumer.h"

namespace krpc::exchange {
namespace internal {

Status Consumer::Check(const ReceiverOptions& options) {
  if (options.senders > kMostChannels) {
    return Status::InvalidArgument("ReceiverOptions::senders can be at most " + std::to_string(kMostChannels));
  }
  if (options.buffer_bytes == 0 || options.max_batch_rows == 0) {
    return Status::InvalidArgument("ReceiverOptions::buffer_bytes and max_batch_rows must be above 0");
  }
  return Merger::CheckKeys(options);
}

Consumer::Consumer(std::shared_ptr<Registry> registry, std::shared_ptr<Inbox> inbox)
    : registry_(std::move(registry)), inbox_(std::move(inbox)), on_stop_(inbox_->options().stop_token, [this] {
        End(Inbox::Outcome::Cancelled(Status::Aborted("the receiver was cancelled")));
      }) {
  if (!inbox_->options().merge_keys.empty()) merger_.emplace(*inbox_);
}

// It may have been dropped on the way out of a failure, so its senders must not take their rows for used.
Consumer::~Consumer() {
  End(Inbox::Outcome::Failed(Status::Aborted("the receiver was destroyed before the end, without Close")));
}

Result<bool> Consumer::TryNext(std::optional<Batch>* out, const Waker& waker) {
  out->reset();
  if (at_end_) return true;
  const Result<bool> ready = IsReady(waker);
  if (ready.ok() && !*ready) return false;
  Result<std::optional<Batch>> next = !ready.ok() ? ready.status() : merger_ ? merger_->Next() : NextSlice();
  if (next.ok() && next->has_value()) {
    *out = std::move(*next);
    return true;
  }
  at_end_ = next.ok();
  End(at_end_ ? Inbox::Outcome() : Inbox::Outcome::Failed(next.status()));
  merger_.reset();
  current_.reset();
  KRPC_RETURN_IF_ERROR(next.status());
  return true;
}

Result<std::optional<Batch>> Consumer::Next() {
  if (!at_end_ && IoThreads::OnIoThread()) {
    return Status::IllegalState("Receiver::Next would block an I/O thread: use NextAsync there");
  }
  std::optional<Batch> batch;
  KRPC_RETURN_IF_ERROR(blocker_.Until([this, &batch](const Waker& waker) { return TryNext(&batch, waker); }));
  return batch;
}

Task<Result<std::optional<Batch>>> Consumer::NextAsync() {
  std::optional<Batch> batch;
  Task<Status> wait = AwaitUntil(registry_->shared()->io_threads,
                                 [this, &batch](const Waker& waker) { return TryNext(&batch, waker); });
  KRPC_CO_RETURN_IF_ERROR(co_await wait);
  co_return batch;
}

Result<bool> Consumer::IsReady(const Waker& waker) {
  if (merger_) return inbox_->IsReady(merger_->needed(), waker);
  // A plain receiver has one queue, which it needs unless it is in the middle of a batch.
  constexpr size_t kOnlyQueue = 0;
  return inbox_->IsReady(std::span(&kOnlyQueue, current_ ? 0 : 1), waker);
}

Result<std::optional<Batch>> Consumer::NextSlice() {
  if (!current_) {
    Result<std::optional<Inbox::Entry>> entry = inbox_->Take(0);
    if (!entry.ok()) return entry.status();
    if (!entry->has_value()) return std::optional<Batch>();
    current_ = std::move(*entry);
    next_row_ = 0;
  }
  Batch slice = current_->batch.Slice(next_row_, inbox_->options().max_batch_rows);
  next_row_ += slice.rows();
  if (next_row_ == current_->batch.rows()) inbox_->Free(*std::exchange(current_, std::nullopt));
  return std::optional(std::move(slice));
}

}  // namespace internal

std::string ReceiverId::ToString() const {
  return "node " + std::to_string(node) + " of " + fragment_instance.ToString();
}

Receiver::Receiver(std::unique_ptr<internal::Consumer> consumer) : consumer_(std::move(consumer)) {}
Receiver::Receiver(Receiver&&) noexcept = default;
Receiver& Receiver::operator=(Receiver&&) noexcept = default;
Receiver::~Receiver() = default;

Result<std::optional<Batch>> Receiver::Next() { return consumer_->Next(); }

Result<bool> Receiver::Next(ArrowArray* out) {
  *out = {};
  const Result<std::optional<Batch>> next = Next();
  if (!next.ok()) return next.status();
  if (next->has_value()) (*next)->Export(out);
  return next->has_value();
}

Task<Result<std::optional<Batch>>> Receiver::NextAsync() { return consumer_->NextAsync(); }

Result<bool> Receiver::TryNext(std::optional<Batch>* out, const Waker& waker) { return consumer_->TryNext(out, waker); }

void Receiver::Close() { consumer_->End({}); }

void Receiver::Cancel(const Status& reason) {
  consumer_->End(
      internal::Inbox::Outcome::Cancelled(reason.ok() ? Status::Aborted("the receiver was cancelled") : reason));
}

const Schema& Receiver::schema() const { return consumer_->inbox().options().schema; }

ReceiverStats Receiver::GetStats() const { return consumer_->inbox().GetStats(); }

}  // namespace krpc::exchange
