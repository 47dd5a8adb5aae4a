#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "batch/dictionaries.h"
#include "stream/outbox.h"
#include "stream/router.h"

namespace krpc::exchange::internal {

// Turns a sender's rows into parcels in its outbox. It never blocks for room, so that its timer can flush while the
// sender does. Any thread may call any method.
class Packer : public std::enable_shared_from_this<Packer> {
 public:
  explicit Packer(std::shared_ptr<Outbox> outbox);

  size_t WeightOf(const Batch& batch) const { return router_.WeightOf(batch); }
  size_t slice_bytes() const { return router_.slice_bytes(); }
  // The part of the sender's buffer that is left for the outbox.
  size_t outbox_bytes() const { return outbox_->options().buffer_bytes - router_.capacity(); }

  void Add(const Batch& slice);
  void Flush();

 private:
  // Routes `slice`, or flushes if it is null, and sends what comes of that.
  void Pack(std::unique_lock<std::mutex> lock, const Batch* slice, bool may_compress);
  Status PushAll(std::vector<Router::Routed>& ready, bool may_compress, Outbox::Work& work);
  Status FillParcel(Router::Routed routed, Outbox::Audience audience, bool may_compress, Parcel& parcel);
  Status CheckCharge(const Parcel& parcel) const;
  void SetTimer();
  void OnTimer();

  const std::shared_ptr<Outbox> outbox_;
  const std::vector<bool> compress_;
  // The timer found the packer busy.
  std::atomic<bool> flush_due_ = false;

  std::mutex mutex_;  // Guards what follows, and keeps each channel's batches in order.
  Router router_;
  Encoder encoder_;
  SentDictionaries sent_dictionaries_;
  bool timer_set_ = false;
  bool broken_ = false;
};

}  // namespace krpc::exchange::internal
