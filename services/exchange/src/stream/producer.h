#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "stream/packer.h"

namespace krpc::exchange::internal {

// What a Sender holds.
class Producer {
 public:
  static Status Check(const SenderOptions& options, const StreamOptions& limits);

  // `outbox` is open.
  explicit Producer(std::shared_ptr<Outbox> outbox);
  ~Producer();

  Status Send(const Result<Batch>& batch);
  Status Flush();
  Status Finish();
  Outbox& outbox() const { return *outbox_; }

 private:
  Status CheckCall() const;
  Status SendInSlices(const Batch& batch);

  const std::shared_ptr<Outbox> outbox_;
  const std::shared_ptr<Packer> packer_;
  bool finished_ = false;
  const std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace krpc::exchange::internal
