#include "query/tracker.h"

#include <chrono>
#include <utility>

#include "query/profile.h"

namespace krpc::daemon {

QueryTracker::QueryTracker(std::string user, std::string_view sql)
    : snapshot_{.user = std::move(user),
                .sql = std::string(sql.substr(0, 1000)),
                .planned = std::chrono::steady_clock::now()} {}

void QueryTracker::Begin(const UniqueId& id) {
  const std::lock_guard lock(mutex_);
  snapshot_.id = id;
  snapshot_.progress.Clear();
}

void QueryTracker::Queued(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  snapshot_.progress.set_stage(ProgressPB::QUEUED);
  snapshot_.progress.set_queued_reason(reason);
}

void QueryTracker::Running(const std::shared_ptr<control::Query>& query) {
  const std::lock_guard lock(mutex_);
  snapshot_.progress.Clear();
  snapshot_.progress.set_stage(ProgressPB::RUNNING);
  query_ = query;
}

QuerySnapshot QueryTracker::Snapshot() const {
  const std::lock_guard lock(mutex_);
  QuerySnapshot snapshot = snapshot_;
  if (const std::shared_ptr<control::Query> query = query_.lock()) snapshot.progress = ProgressOf(query->Progress());
  return snapshot;
}

}  // namespace krpc::daemon
