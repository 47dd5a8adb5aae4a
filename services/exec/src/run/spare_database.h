#pragma once

#include <krpc/result.h>

#include <memory>
#include <mutex>
#include <utility>

#include "duck/database.h"

namespace krpc::exec {

// Keeps a database open, so that the next query need not wait for one. Any thread may call any method.
class SpareDatabase {
 public:
  // Opens another if the spare has gone.
  Result<std::unique_ptr<Database>> Take() {
    if (const std::lock_guard lock(mutex_); spare_ != nullptr) return std::move(spare_);
    return Database::Open();
  }

  Status Refill() {
    const std::lock_guard lock(mutex_);
    if (spare_ != nullptr) return Status::OK();
    Result<std::unique_ptr<Database>> opened = Database::Open();
    if (opened.ok()) spare_ = std::move(*opened);
    return opened.status();
  }

 private:
  // Held while the spare is being opened, since waiting for that is quicker than starting again.
  std::mutex mutex_;
  std::unique_ptr<Database> spare_;
};

}  // namespace krpc::exec
