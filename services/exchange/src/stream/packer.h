#pragma once

#include <memory>
#include <mutex>

#include "stream/outbox.h"
#include "stream/router.h"

namespace krpc::exchange::internal {

// Turns a sender's rows into parcels in its outbox. It never blocks for room, so that its timer can flush while the
// sender does. Any thread may call any method.
class Packer : public std::enable_shared_from_this<Packer> {
 public:
  explicit Packer(std::shared_ptr<Outbox> outbox) : outbox_(std::move(outbox)), router_(outbox_->options()) {}

  size_t slice_bytes() const { return router_.slice_bytes(); }
  // The part of the sender's buffer that is left for the outbox.
  size_t outbox_bytes() const { return outbox_->options().buffer_bytes - router_.capacity(); }

  void Add(const Batch& slice);
  void Flush();

 private:
  // Runs `route` on the router, and sends what comes of it. Releases the lock.
  template <typename Route>
  void Pack(std::unique_lock<std::mutex>& lock, bool may_compress, const Route& route);
  std::shared_ptr<Parcel> MakeParcel(const Batch& batch, Outbox::Audience audience, bool may_compress);
  void SetTimer();
  void OnTimer();

  const std::shared_ptr<Outbox> outbox_;

  std::mutex mutex_;  // Guards what follows, and keeps each channel's batches in order.
  Router router_;
  Encoder encoder_;
  bool timer_set_ = false;
};

}  // namespace krpc::exchange::internal
