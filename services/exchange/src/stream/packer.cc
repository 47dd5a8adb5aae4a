#include "stream/packer.h"

#include <new>
#include <utility>

namespace krpc::exchange::internal {
namespace {

Batch CopyOf(const Batch& batch) {
  BatchBuilder copy(batch.schema());
  copy.Append(batch);
  return copy.Finish();
}

}  // namespace

void Packer::Add(const Batch& slice) { Pack(std::unique_lock(mutex_), &slice, /*may_compress=*/true); }

void Packer::Flush() { Pack(std::unique_lock(mutex_), nullptr, /*may_compress=*/true); }

void Packer::Pack(std::unique_lock<std::mutex> lock, const Batch* slice, bool may_compress) {
  if (broken_) return;
  const TimePoint start = outbox_->shared().Now();
  std::vector<Router::Routed> ready;
  Outbox::Work work;
  Status packed;
  try {
    if (slice != nullptr) router_.Add(*slice, ready);
    if (flush_due_.exchange(false) || slice == nullptr) router_.Flush(ready);
    if (!router_.empty() && !std::exchange(timer_set_, true)) SetTimer();
    packed = PushAll(ready, may_compress, work);
  } catch (const std::bad_alloc&) {
    packed = Status::RuntimeError("out of memory for a batch");
  }
  // Before another thread can flush and finish, as if no row were missing.
  broken_ = !packed.ok();
  if (broken_) outbox_->Fail(packed, work);
  lock.unlock();
  outbox_->AddSerializeTime(outbox_->shared().Now() - start);
  outbox_->Do(std::move(work));
}

Status Packer::PushAll(const std::vector<Router::Routed>& ready, bool may_compress, Outbox::Work& work) {
  for (const auto& [channel, batch] : ready) {
    const Outbox::Audience audience = outbox_->AudienceOf(channel);
    if (!audience.local && !audience.remote) continue;
    if (ChargeOf(batch) > outbox_->shared().options.max_batch_bytes) {
      return Status::InvalidArgument(std::to_string(batch.rows()) + " rows take " + std::to_string(batch.bytes()) +
                                     " bytes, which is over StreamOptions::max_batch_bytes");
    }
    outbox_->Push(channel, MakeParcel(batch, audience, may_compress), work);
  }
  return {};
}

std::shared_ptr<Parcel> Packer::MakeParcel(const Batch& batch, Outbox::Audience audience, bool may_compress) {
  auto parcel = std::make_shared<Parcel>(Parcel{batch.rows(), batch.bytes(), ChargeOf(batch), ChargeOf(batch)});
  if (audience.remote) {
    parcel->encoded = encoder_.Encode(batch, may_compress && outbox_->options().compression == Compression::kAuto);
    parcel->weight += parcel->encoded->copied_bytes;
  }
  // A slice keeps all of its batch in memory, which is too much to leave with a receiver that gets only some of them.
  const SenderOptions& options = outbox_->options();
  const bool in_rotation = options.partitioning == Partitioning::kRoundRobin && options.destinations.size() > 1;
  if (audience.local || parcel->encoded->shares_batch()) {
    parcel->batch = audience.local && in_rotation ? CopyOf(batch) : batch;
  } else {
    parcel->weight -= batch.bytes();
  }
  return parcel;
}

void Packer::SetTimer() {
  outbox_->shared().environment->RunAfter(outbox_->options().flush_interval, [weak = weak_from_this()] {
    if (const std::shared_ptr<Packer> self = weak.lock()) self->OnTimer();
  });
}

// This is an I/O thread, so it neither waits for the sender's nor compresses.
void Packer::OnTimer() {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) {
    flush_due_ = true;
    return SetTimer();
  }
  timer_set_ = false;
  Pack(std::move(lock), nullptr, /*may_compress=*/false);
}

}  // namespace krpc::exchange::internal
