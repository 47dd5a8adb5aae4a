#pragma once

#include <krpc/clock.h>
#include <krpc/control/query.h>
#include <krpc/daemon/sql_service.pb.h>
#include <krpc/unique_id.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace krpc::daemon {

struct QuerySnapshot {
  UniqueId id{};
  std::string user{};
  // Its first 1,000 bytes.
  std::string sql{};
  TimePoint planned{};
  ProgressPB progress{};
};

// Says how far a query has got, to its client and to operators. Any thread may call any method, and none blocks.
class QueryTracker {
 public:
  QueryTracker(std::string user, std::string_view sql);

  // Each attempt to run it has its own id.
  void Begin(const UniqueId& id);
  void Queued(const std::string& reason);
  void Running(const std::shared_ptr<control::Query>& query);

  QuerySnapshot Snapshot() const;

 private:
  mutable std::mutex mutex_;
  QuerySnapshot snapshot_;
  // Weak, since dropping the query is what cancels it.
  std::weak_ptr<control::Query> query_;
};

}  // namespace krpc::daemon
