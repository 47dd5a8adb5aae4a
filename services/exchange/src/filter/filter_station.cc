#include "filter/filter_station.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "common/wire.h"
#include "filter/spec.h"

namespace krpc::exchange::internal {
namespace {

// Of the hosts that each build the whole filter. More than one, so that a slow host does not hold it up.
constexpr size_t kMostWholeSenders = 3;

}  // namespace

FilterResponsePB FilterAnswer(FilterResponsePB::State state, const Status& refusal) {
  FilterResponsePB response;
  response.set_state(state);
  if (!refusal.ok()) common::ToProto(refusal, response.mutable_status());
  return response;
}

struct FilterStation::Roles {
  Roles(const FilterPlan& plan, const FilterRoute& route, size_t host)
      : this_host(host),
        is_coordinator(host == plan.coordinator),
        recipients(route.targets.begin(), route.targets.end()) {
    const std::set<size_t> producing_hosts(route.producers.begin(), route.producers.end());
    host_part_is_whole = route.broadcast_join || producing_hosts.size() == 1;
    is_target = recipients.contains(host);
    if (host_part_is_whole) {
      std::erase_if(recipients, [&](size_t target) { return producing_hosts.contains(target); });
    }
    for (uint32_t producer = 0; producer < route.producers.size(); ++producer) {
      if (route.producers[producer] == host) local_producers.push_back(producer);
      if (is_coordinator && !recipients.empty()) awaited_producers.push_back(producer);
    }
    const size_t senders_before = std::distance(producing_hosts.begin(), producing_hosts.lower_bound(host));
    sends_part = !is_coordinator && !local_producers.empty() && !recipients.empty() &&
                 (!host_part_is_whole || senders_before < kMostWholeSenders);
  }

  size_t count() const {
    return (local_producers.empty() ? 0 : 1) + (awaited_producers.empty() ? 0 : 1) + (is_target ? 1 : 0);
  }

  size_t this_host;
  bool is_coordinator;
  std::set<size_t> recipients;  // The targets that do not build the whole filter themselves.
  bool host_part_is_whole = false;
  bool is_target = false;
  bool sends_part = false;
  std::vector<uint32_t> local_producers;
  std::vector<uint32_t> awaited_producers;
};

FilterStation::FilterStation(const std::shared_ptr<FilterContext>& context, Client& client, const FilterPlan& plan,
                             const FilterRoute& route, size_t this_host)
    : FilterStation(context, client, plan, route, Roles(plan, route, this_host)) {}

FilterStation::FilterStation(const std::shared_ptr<FilterContext>& context, Client& client, const FilterPlan& plan,
                             const FilterRoute& route, const Roles& roles)
    : context_(context),
      spec_(route.spec),
      registered_(context->environment->Now()),
      producer_count_(route.producers.size()),
      local_producers_(roles.local_producers),
      host_part_is_whole_(roles.host_part_is_whole),
      is_coordinator_(roles.is_coordinator),
      bytes_needed_(roles.count() * GreatestSize(route.spec)),
      host_parts_(roles.local_producers, route.broadcast_join),
      all_parts_(roles.awaited_producers, route.broadcast_join) {
  if (roles.is_target) arrival_ = std::make_shared<FilterArrival>(context_->io_threads);
  if (roles.sends_part) {
    to_coordinator_ = std::make_shared<Courier>(context, client, plan.hosts[plan.coordinator],
                                                Courier::Label{plan.query_id, route.id, local_producers_});
  }
  for (const size_t host : roles.recipients) {
    if (!is_coordinator_ || host == roles.this_host) continue;
    to_targets_.push_back(
        std::make_shared<Courier>(context, client, plan.hosts[host], Courier::Label{plan.query_id, route.id}));
  }
}

void FilterStation::Open() {
  if (context_->Reserve(bytes_needed_)) {
    bytes_reserved_ = bytes_needed_;
    return;
  }
  ++context_->too_large;
  Arrive(AlwaysTrue());
  if (all_parts_.Close()) Publish(AlwaysTrue());
  if (host_parts_.Close()) PassOnHostPart(AlwaysTrue());
}

void FilterStation::Close() {
  host_parts_.Close();
  all_parts_.Close();
  if (to_coordinator_ != nullptr) to_coordinator_->Stop();
  for (const std::shared_ptr<Courier>& courier : to_targets_) courier->Stop();
  if (arrival_ != nullptr) arrival_->Close();
  context_->reserved_bytes -= bytes_reserved_.exchange(0);
}

Status FilterStation::Produce(size_t producer, RuntimeFilter part) {
  if (!std::ranges::binary_search(local_producers_, producer)) {
    return Status::InvalidArgument("producer " + std::to_string(producer) + " is not on this host");
  }
  Status checked = CheckSameSpec(part.spec(), spec_);
  const auto number = static_cast<uint32_t>(producer);
  const std::shared_ptr<RuntimeFilter> merged =
      host_parts_.Add({&number, 1}, checked.ok() ? std::make_shared<RuntimeFilter>(std::move(part)) : AlwaysTrue());
  if (merged != nullptr) PassOnHostPart(merged);
  return checked;
}

FilterResponsePB FilterStation::OnUpdate(std::span<const uint32_t> producers, const ReceivedFilter& received) {
  if (!is_coordinator_) {
    return FilterAnswer(FilterResponsePB::DONE, Status::InvalidArgument("this host is not the query's coordinator"));
  }
  if (producers.empty() || std::ranges::max(producers) >= producer_count_) {
    ++context_->unreadable;
    if (all_parts_.Close()) Publish(AlwaysTrue());
    return FilterAnswer(FilterResponsePB::DONE, Status::InvalidArgument("the part is not from the filter's producers"));
  }
  FilterResponsePB response = FilterAnswer(FilterResponsePB::DONE);
  if (!all_parts_.Wants(producers)) return response;
  if (received.message == nullptr) return FilterAnswer(FilterResponsePB::WANTED);
  Coordinate(producers, Read(received, response));
  return response;
}

FilterResponsePB FilterStation::OnPublish(const ReceivedFilter& received) {
  if (arrival_ == nullptr) {
    return FilterAnswer(FilterResponsePB::DONE, Status::InvalidArgument("this host is not a target of the filter"));
  }
  FilterResponsePB response = FilterAnswer(FilterResponsePB::DONE);
  if (!arrival_->IsWanted()) return response;
  if (received.message == nullptr) return FilterAnswer(FilterResponsePB::WANTED);
  Arrive(Read(received, response));
  return response;
}

std::shared_ptr<RuntimeFilter> FilterStation::AlwaysTrue() const {
  auto filter = std::make_shared<RuntimeFilter>(*RuntimeFilter::Create(spec_));
  filter->MakeAlwaysTrue();
  return filter;
}

std::shared_ptr<RuntimeFilter> FilterStation::Read(const ReceivedFilter& received, FilterResponsePB& response) const {
  Result<RuntimeFilter> filter = FilterCodec::Decode(spec_, *received.message, received.sidecars);
  if (filter.ok()) return std::make_shared<RuntimeFilter>(std::move(*filter));
  ++context_->unreadable;
  common::ToProto(filter.status(), response.mutable_status());
  return AlwaysTrue();
}

std::shared_ptr<const EncodedFilter> FilterStation::Encode(const std::shared_ptr<const RuntimeFilter>& filter) const {
  EncodedFilter encoded = FilterCodec::Encode(filter);
  if (encoded.sidecar_bytes() > context_->options.max_sent_bytes) {
    ++context_->too_large;
    encoded = FilterCodec::Encode(AlwaysTrue());
  }
  return std::make_shared<const EncodedFilter>(std::move(encoded));
}

void FilterStation::PassOnHostPart(const std::shared_ptr<RuntimeFilter>& part) {
  if (host_part_is_whole_) Arrive(part);
  if (is_coordinator_) Coordinate(local_producers_, part);
  if (to_coordinator_ != nullptr) to_coordinator_->Deliver(Encode(part));
}

void FilterStation::Coordinate(std::span<const uint32_t> producers, std::shared_ptr<RuntimeFilter> part) {
  if (const std::shared_ptr<RuntimeFilter> whole = all_parts_.Add(producers, std::move(part))) Publish(whole);
}

void FilterStation::Publish(const std::shared_ptr<const RuntimeFilter>& filter) {
  Arrive(filter);
  if (to_targets_.empty()) return;
  const std::shared_ptr<const EncodedFilter> encoded = Encode(filter);
  for (const std::shared_ptr<Courier>& courier : to_targets_) courier->Deliver(encoded);
}

void FilterStation::Arrive(std::shared_ptr<const RuntimeFilter> filter) {
  if (arrival_ != nullptr) arrival_->Set(std::move(filter), context_->environment->Now() - registered_);
}

}  // namespace krpc::exchange::internal
