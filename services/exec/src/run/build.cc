#include "run/build.h"

#include <memory>
#include <tuple>

namespace krpc::exec {

Build::Build(const QueryContext& query, size_t fragment, size_t position)
    : query_(query),
      table_("build_" + std::to_string(fragment) + "_" + std::to_string(position)),
      held_(query.resources.stats, &EngineStats::builds) {}

Build::~Build() {
  if (!complete_) return;
  // If this fails, or the query has stopped, the table goes with the database.
  const Result<std::unique_ptr<Connection>> connection = query_.database.Connect(query_.stop);
  if (connection.ok()) std::ignore = (*connection)->Execute("DROP TABLE " + table_);
}

void Build::Publish() {
  const std::lock_guard lock(mutex_);
  complete_ = true;
  published_.notify_all();
}

Status Build::Wait(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return published_.wait(lock, stop, [this] { return complete_; }) ? Status::OK()
                                                                   : Status::Aborted("the join's build was stopped");
}

}  // namespace krpc::exec
