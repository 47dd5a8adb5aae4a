#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "stream/merger.h"
#include "stream/registry.h"

namespace krpc::exchange::internal {

// What a Receiver holds.
class Consumer {
 public:
  static Status Check(const ReceiverOptions& options);

  Consumer(std::shared_ptr<Registry> registry, std::shared_ptr<Inbox> inbox);
  ~Consumer() { End({}); }

  Result<std::optional<Batch>> Next();
  void End(const Inbox::Outcome& outcome) { registry_->Close(*inbox_, outcome); }
  const Inbox& inbox() const { return *inbox_; }

 private:
  Result<std::optional<Batch>> NextSlice();

  const std::shared_ptr<Registry> registry_;
  const std::shared_ptr<Inbox> inbox_;
  std::optional<Merger> merger_;
  // A batch that is being given in slices.
  std::optional<Inbox::Entry> current_;
  size_t next_row_ = 0;
  bool at_end_ = false;
  const std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace krpc::exchange::internal
