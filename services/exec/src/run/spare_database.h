#pragma once

#include <krpc/result.h>

#include <memory>
#include <mutex>

#include "duck/database.h"

namespace krpc::exec {

// Keeps a database open, so that the next query need not wait for one. Any thread may call any method.
class SpareDatabase {
 public:
  // Opens another if the spare has gone.
  Result<std::unique_ptr<Database>> Take();

  Status Refill();

 private:
  // Held while the spare is being opened, since waiting for that is quicker than starting again.
  std::mutex mutex_;
  std::unique_ptr<Database> spare_;
};

}  // namespace krpc::exec
