#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "stream/merger.h"
#include "stream/registry.h"
#include "waiting.h"

namespace krpc::exchange::internal {

// What a Receiver holds.
class Consumer {
 public:
  static Status Check(const ReceiverOptions& options);

  Consumer(std::shared_ptr<Registry> registry, std::shared_ptr<Inbox> inbox);
  ~Consumer();

  Result<bool> TryNext(std::optional<Batch>* out, const Waker& waker);
  Result<std::optional<Batch>> Next();
  Task<Result<std::optional<Batch>>> NextAsync();
  void End(const Inbox::Outcome& outcome) { registry_->Close(*inbox_, outcome); }
  const Inbox& inbox() const { return *inbox_; }

 private:
  Result<bool> IsReady(const Waker& waker);
  Result<std::optional<Batch>> NextSlice();

  const std::shared_ptr<Registry> registry_;
  const std::shared_ptr<Inbox> inbox_;
  std::optional<Merger> merger_;
  // A batch that is being given in slices.
  std::optional<Inbox::Entry> current_;
  size_t next_row_ = 0;
  bool at_end_ = false;
  Blocker blocker_;
  const std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace krpc::exchange::internal
