#include "stream/packer.h"

#include <utility>

namespace krpc::exchange::internal {

template <typename Route>
void Packer::Pack(std::unique_lock<std::mutex>& lock, bool may_compress, const Route& route) {
  const SharedState& shared = outbox_->shared();
  const TimePoint start = shared.Now();
  std::vector<Router::Routed> ready;
  route(ready);
  if (!router_.empty() && !std::exchange(timer_set_, true)) SetTimer();

  Outbox::Work work;
  Status failure;
  for (const auto& [channel, batch] : ready) {
    const Outbox::Audience audience = outbox_->AudienceOf(channel);
    if (!audience.local && !audience.remote) continue;
    if (ChargeOf(batch) > shared.options.max_batch_bytes) {
      failure = Status::InvalidArgument(std::to_string(batch.rows()) + " rows take " + std::to_string(batch.bytes()) +
                                        " bytes, which is over StreamOptions::max_batch_bytes");
      break;
    }
    outbox_->Push(channel, MakeParcel(batch, audience, may_compress), work);
  }
  // Before another thread can flush and finish, as if no row were missing.
  if (!failure.ok()) outbox_->Fail(failure, work);
  lock.unlock();
  outbox_->AddSerializeTime(shared.Now() - start);
  outbox_->Do(std::move(work));
}

void Packer::Add(const Batch& slice) {
  std::unique_lock lock(mutex_);
  Pack(lock, /*may_compress=*/true, [&](std::vector<Router::Routed>& ready) { router_.Add(slice, ready); });
}

void Packer::Flush() {
  std::unique_lock lock(mutex_);
  Pack(lock, /*may_compress=*/true, [this](std::vector<Router::Routed>& ready) { router_.Flush(ready); });
}

std::shared_ptr<Parcel> Packer::MakeParcel(const Batch& batch, Outbox::Audience audience, bool may_compress) {
  const auto parcel = std::make_shared<Parcel>(Parcel{batch.rows(), batch.bytes(), ChargeOf(batch), ChargeOf(batch)});
  if (audience.remote) {
    parcel->encoded = encoder_.Encode(batch, may_compress && outbox_->options().compression == Compression::kAuto);
    parcel->weight += parcel->encoded->copied_bytes;
  }
  if (audience.local || parcel->encoded->shares_batch()) {
    parcel->batch = batch;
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
  if (!lock.owns_lock()) return SetTimer();
  timer_set_ = false;
  Pack(lock, /*may_compress=*/false, [this](std::vector<Router::Routed>& ready) { router_.Flush(ready); });
}

}  // namespace krpc::exchange::internal
