#pragma once

#include <krpc/address.h>
#include <krpc/exchange/filter_manager.h>
#include <krpc/exchange/schema.h>
#include <krpc/exchange/sender.h>
#include <krpc/result.h>
#include <krpc/unique_id.h>

#include <cstddef>
#include <vector>

#include "schedule/schedule.pb.h"

namespace krpc::exec {

// Says where a query's instances run and how they are connected, alike on its coordinator and on each executor.
// It has been checked, so every position in its plan is in range. Immutable.
class Layout {
 public:
  static Result<Layout> Make(UniqueId query, Address coordinator, QueryContextPB context);

  // Checks what an executor was sent for one instance.
  Status Check(const InstancePB& instance) const;

  const UniqueId& query() const { return query_; }
  const catalog::QueryPlanPB& plan() const { return context_.plan(); }
  const catalog::FragmentPB& fragment(size_t id) const { return plan().fragments(static_cast<int>(id)); }

  size_t InstanceCount(size_t fragment) const;
  size_t HostOf(size_t fragment, size_t position) const;
  UniqueId InstanceId(size_t fragment, size_t position) const;

  // The receiver of a fragment's exchange input, with all options but those of memory and stopping.
  exchange::ReceiverOptions ReceiverOf(size_t fragment, size_t position) const;

  // The same for the coordinator's receiver of the result, whose columns are all text.
  exchange::ReceiverOptions ResultReceiver() const;

  // The same for the sender of a data stream sink or a plan root sink.
  exchange::SenderOptions SenderOf(size_t fragment, size_t position) const;

  // The instance of the join builder `builder` whose rows the consumer's instance at `position` reads.
  size_t BuilderPosition(size_t builder, size_t position) const;

  // A filter's id is its position in the plan, and a producer's is that of the builder's instance. The hosts are the
  // executors, and then the coordinator.
  exchange::FilterPlan Filters() const;

 private:
  Layout(UniqueId query, Address coordinator, QueryContextPB context);

  // The instances of the fragments before `end` that send to `consumer`.
  size_t SendersBefore(size_t end, size_t consumer) const;

  UniqueId query_;
  Address coordinator_;
  QueryContextPB context_;
  std::vector<Address> hosts_;
};

}  // namespace krpc::exec
