#include "run/spare_database.h"

#include <utility>

namespace krpc::exec {

Result<std::unique_ptr<Database>> SpareDatabase::Take() {
  if (const std::lock_guard lock(mutex_); spare_ != nullptr) return std::move(spare_);
  return Database::Open();
}

Status SpareDatabase::Refill() {
  const std::lock_guard lock(mutex_);
  if (spare_ != nullptr) return Status::OK();
  Result<std::unique_ptr<Database>> opened = Database::Open();
  KRPC_RETURN_IF_ERROR(opened.status());
  spare_ = *std::move(opened);
  return Status::OK();
}

}  // namespace krpc::exec
