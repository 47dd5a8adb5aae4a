#include "stream/packer.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/machine.h"

namespace krpc::exchange::internal {
namespace {

bool IsOnThisMachine(const Destination& destination) {
  const std::optional<Address>& address = destination.address;
  return !address || address->is_unix() || address->host() == "localhost" || krpc::internal::IsLoopback(*address);
}

// For each channel. A broadcast is encoded once, so all of its channels are alike.
std::vector<bool> WhichCompress(const SenderOptions& options) {
  std::vector<bool> compress(options.destinations.size(), options.compression != Compression::kNone);
  if (options.compression != Compression::kAuto) return compress;
  for (size_t i = 0; i < compress.size(); ++i) compress[i] = !IsOnThisMachine(options.destinations[i]);
  if (options.partitioning == Partitioning::kBroadcast)
    compress.assign(compress.size(), std::ranges::count(compress, true) > 0);
  return compress;
}

}  // namespace

Packer::Packer(std::shared_ptr<Outbox> outbox)
    : outbox_(std::move(outbox)),
      compress_(WhichCompress(outbox_->options())),
      router_(outbox_->options()),
      sent_dictionaries_(compress_.size()) {}

void Packer::Add(const Batch& slice) { Pack(std::unique_lock(mutex_), &slice, /*may_compress=*/true); }

void Packer::Flush() { Pack(std::unique_lock(mutex_), nullptr, /*may_compress=*/true); }

void Packer::Pack(std::unique_lock<std::mutex> lock, const Batch* slice, bool may_compress) {
  if (broken_) return;
  const TimePoint start = outbox_->shared().Now();
  std::vector<Router::Routed> ready;
  Outbox::Work work;
  Status packed;
  try {
    if (slice != nullptr) packed = router_.Add(*slice, ready);
    if (packed.ok() && (flush_due_.exchange(false) || slice == nullptr)) packed = router_.Flush(ready);
    if (!router_.empty() && !std::exchange(timer_set_, true)) SetTimer();
    if (packed.ok()) packed = PushAll(ready, may_compress, work);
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

Status Packer::PushAll(std::vector<Router::Routed>& ready, bool may_compress, Outbox::Work& work) {
  for (Router::Routed& routed : ready) {
    const size_t channel = routed.channel;
    const Outbox::Audience audience = outbox_->AudienceOf(channel);
    if (!audience.local && !audience.remote) continue;
    const auto parcel = std::make_shared<Parcel>();
    KRPC_RETURN_IF_ERROR(FillParcel(std::move(routed), audience, may_compress, *parcel));
    outbox_->Push(channel, parcel, work);
  }
  return {};
}

Status Packer::FillParcel(Router::Routed routed, Outbox::Audience audience, bool may_compress, Parcel& parcel) {
  const SenderOptions& options = outbox_->options();
  std::optional<Batch>& whole = routed.whole;
  Packed& packed = routed.packed;
  parcel.rows = whole ? whole->rows() : packed.header.rows();
  parcel.decoded_bytes = whole ? whole->bytes() : BytesOf(packed.header);
  parcel.weight = parcel.charge = parcel.decoded_bytes + OverheadOf(LayoutOf(options.schema).fields);
  KRPC_RETURN_IF_ERROR(CheckCharge(parcel));

  // A slice keeps all of its batch in memory, which is too much to leave with a receiver that gets only some of them.
  if (whole && audience.local && options.partitioning == Partitioning::kRoundRobin && options.destinations.size() > 1) {
    Result<Packed> copy = internal::Pack(*std::exchange(whole, std::nullopt));
    if (!copy.ok()) return copy.status();
    packed = std::move(*copy);
  }
  // Other batches reach a receiver in this process as they do any, so that each channel keeps its dictionaries.
  const bool can_hand_over = LayoutOf(options.schema).self_contained();
  if (audience.local && can_hand_over) {
    parcel.batch = whole ? *whole : Unpack(options.schema, packed);
    if (!audience.remote) return {};
  }

  const size_t spare_bytes = packed.spare_bytes;
  const size_t channel = routed.channel == Router::kEveryChannel ? 0 : routed.channel;
  const bool compress = may_compress && audience.remote && compress_[channel];
  Result<std::vector<EncodedDictionary>> dictionaries =
      sent_dictionaries_.Update(channel, whole ? DictionariesOf(*whole) : packed.dictionaries, compress);
  if (!dictionaries.ok()) return dictionaries.status();
  const EncodedBatch& encoded =
      parcel.encoded.emplace(whole ? encoder_.Encode(*whole, compress, *dictionaries)
                                   : encoder_.Encode(std::move(packed), compress, *dictionaries));
  // The channel may yet prove to lead to this process.
  if (whole && can_hand_over && encoded.shares_batch()) parcel.batch = std::move(whole);
  const size_t kept_bytes = parcel.batch || encoded.shares_batch() ? parcel.decoded_bytes + spare_bytes : 0;
  parcel.dictionaries = std::move(*dictionaries);
  if (!parcel.dictionaries.empty()) {
    parcel.decoded_bytes = BytesOf(encoded.header);
    parcel.charge = ChargeOf(encoded.header);
  }
  parcel.weight = parcel.charge - parcel.decoded_bytes + encoded.copied_bytes + kept_bytes;
  return CheckCharge(parcel);
}

Status Packer::CheckCharge(const Parcel& parcel) const {
  if (parcel.charge <= outbox_->shared().options.max_batch_bytes) return {};
  return Status::InvalidArgument(std::to_string(parcel.rows) + " rows, with any new dictionary, take " +
                                 std::to_string(parcel.decoded_bytes) +
                                 " bytes, which is over StreamOptions::max_batch_bytes");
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
