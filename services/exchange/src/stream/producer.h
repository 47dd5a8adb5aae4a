#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "stream/packer.h"
#include "waiting.h"

namespace krpc::exchange::internal {

// What a Sender holds.
class Producer {
 public:
  static Status Check(const SenderOptions& options, const StreamOptions& limits);

  // `outbox` is open.
  explicit Producer(std::shared_ptr<Outbox> outbox);
  ~Producer();

  Result<bool> TrySend(const Result<Batch>& batch, const Waker& waker);
  Result<bool> TryFinish(const Waker& waker);
  Status Flush();

  // The first two as attempts, which Block and Await repeat until they are done.
  Attempt Sending(Result<Batch> batch) { return std::bind_front(&Producer::TrySend, this, std::move(batch)); }
  Attempt Finishing() { return std::bind_front(&Producer::TryFinish, this); }
  Status Block(const Attempt& attempt);
  Task<Status> Await(Attempt attempt);

  Outbox& outbox() const { return *outbox_; }

 private:
  // A batch that has not all been taken.
  struct InHand {
    Batch given;
    Batch checked;
    size_t next_row = 0;
  };

  Status TakeInHand(const Result<Batch>& batch);
  Result<bool> SendInHand(const Waker& waker);
  Batch SliceFrom(const Batch& batch, size_t first_row) const;
  Status Fail(const Status& failure);

  const std::shared_ptr<Outbox> outbox_;
  const std::shared_ptr<Packer> packer_;
  std::optional<InHand> in_hand_;
  bool finished_ = false;
  Blocker blocker_;
  const std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace krpc::exchange::internal
