#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "filter/courier.h"
#include "filter/filter_context.h"
#include "filter/filter_scan.h"
#include "filter/part_collector.h"

namespace krpc::exchange::internal {

// What an UpdateFilter or a PublishFilter brings.
struct ReceivedFilter {
  // Null if the caller only asks whether it is wanted.
  const FilterPB* message = nullptr;
  std::span<const Sidecar> sidecars{};
};

FilterResponsePB FilterAnswer(FilterResponsePB::State state, const Status& refusal = {});

// One host's roles in one filter: producer, coordinator and target. Any thread may call any method.
class FilterStation {
 public:
  // For a plan that has been checked.
  FilterStation(const std::shared_ptr<FilterContext>& context, Client& client, const FilterPlan& plan,
                const FilterRoute& route, size_t this_host);

  // Reserves its memory or, failing that, settles the filter as always true.
  void Open();
  void Close();

  bool IsSending() const { return to_coordinator_ != nullptr && to_coordinator_->IsDelivering(); }

  Status Produce(size_t producer, RuntimeFilter part);
  FilterResponsePB OnUpdate(std::span<const uint32_t> producers, const ReceivedFilter& received);
  FilterResponsePB OnPublish(const ReceivedFilter& received);

  // Null unless this host is a target.
  const std::shared_ptr<FilterArrival>& arrival() const { return arrival_; }

 private:
  struct Roles;
  FilterStation(const std::shared_ptr<FilterContext>& context, Client& client, const FilterPlan& plan,
                const FilterRoute& route, const Roles& roles);

  std::shared_ptr<RuntimeFilter> AlwaysTrue() const;
  // Always true, with the cause in `response`, if it cannot be read.
  std::shared_ptr<RuntimeFilter> Read(const ReceivedFilter& received, FilterResponsePB& response) const;
  std::shared_ptr<const EncodedFilter> Encode(const std::shared_ptr<const RuntimeFilter>& filter) const;

  void PassOnHostPart(const std::shared_ptr<RuntimeFilter>& part);
  void Coordinate(std::span<const uint32_t> producers, std::shared_ptr<RuntimeFilter> part);
  void Publish(const std::shared_ptr<const RuntimeFilter>& filter);
  void Arrive(std::shared_ptr<const RuntimeFilter> filter);

  const std::shared_ptr<FilterContext> context_;
  const FilterSpec spec_;
  const TimePoint registered_;
  const size_t producer_count_;
  const std::vector<uint32_t> local_producers_;
  const bool host_part_is_whole_;
  const bool is_coordinator_;
  const size_t bytes_needed_;
  std::atomic<size_t> bytes_reserved_ = 0;

  PartCollector host_parts_;
  PartCollector all_parts_;
  std::shared_ptr<Courier> to_coordinator_;
  std::vector<std::shared_ptr<Courier>> to_targets_;
  std::shared_ptr<FilterArrival> arrival_;
};

}  // namespace krpc::exchange::internal
