#pragma once

#include <krpc/status.h>

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <stop_token>
#include <string>

#include "run/query_context.h"

namespace krpc::exec {

// The rows of one instance of a join builder, as a table in the query's database. The builder and its consumers share
// this, and the table is dropped when the last lets go. Any thread may call any method.
class Build {
 public:
  Build(const QueryContext& query, size_t fragment, size_t position);
  ~Build();

  const std::string& table() const { return table_; }

  // Says that the table is complete.
  void Publish();

  // A builder that fails stops the query, and so ends this.
  Status Wait(const std::stop_token& stop);

 private:
  const QueryContext& query_;
  const std::string table_;
  const Held held_;

  std::mutex mutex_;
  std::condition_variable_any published_;
  bool complete_ = false;
};

}  // namespace krpc::exec
