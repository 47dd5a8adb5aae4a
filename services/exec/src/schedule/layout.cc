#include "schedule/layout.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "schedule/plan_check.h"
#include "schedule/types.h"

namespace krpc::exec {
namespace {

// A scan that began sooner would only fill its buffers, as the join above it is waiting for the same build. So this
// matters only when a filter is lost.
constexpr Duration kFilterWait = std::chrono::seconds(10);

// Small enough to stay in the processor's cache where the keys are few, and sparse enough to be worth asking.
constexpr exchange::BloomSizing kBloomSizing = {
    .false_positive_rate = 0.01, .min_bytes = size_t{64} << 10, .max_bytes = size_t{8} << 20};

exchange::Schema SchemaOf(const catalog::FragmentPB& sender) {
  std::vector<exchange::Field> fields;
  for (const catalog::ColumnTypePB& type : sender.output_types()) {
    fields.push_back(
        {.name = "c" + std::to_string(fields.size()), .format = sender.has_plan_root() ? "u" : ArrowFormat(type)});
  }
  return *exchange::Schema::Create(std::move(fields));
}

bool AppliesFilter(const catalog::FragmentPB& fragment, uint32_t filter) {
  return std::ranges::any_of(fragment.inputs(), [&](const catalog::InputPB& input) {
    return std::ranges::count(input.scan().filters(), filter, &catalog::ScanFilterPB::filter) > 0;
  });
}

Status CheckPlacement(const QueryContextPB& context, int id) {
  const catalog::FragmentPB& fragment = context.plan().fragments(id);
  const auto& hosts = context.fragments(id).hosts();
  const auto host_count = static_cast<uint32_t>(context.hosts_size());
  if (hosts.empty() || std::ranges::max(hosts) >= host_count) return Status::InvalidArgument("a host is out of range");
  if (static_cast<size_t>(fragment.output_types_size()) > exchange::Schema::kMaxColumns) {
    return Status::InvalidArgument("a fragment has too many columns");
  }
  for (const catalog::InputPB& input : fragment.inputs()) {
    if (!input.has_build()) continue;
    const auto builder = static_cast<int>(input.build().fragment());
    const auto& builders = context.fragments(builder).hosts();
    const bool is_beside = context.plan().fragments(builder).placement() == catalog::FragmentPB::EACH_INSTANCE
                               ? std::ranges::equal(builders, hosts)
                               : std::ranges::equal(builders, std::set(hosts.begin(), hosts.end()));
    if (!is_beside) return Status::InvalidArgument("a join builder is not beside its consumer");
  }
  return Status::OK();
}

}  // namespace

Result<Layout> Layout::Make(UniqueId query, Address coordinator, QueryContextPB context) {
  KRPC_RETURN_IF_ERROR(CheckPlan(context.plan()));
  if (context.fragments_size() != context.plan().fragments_size()) {
    return Status::InvalidArgument("the schedule does not match the plan");
  }
  for (int id = 0; id < context.fragments_size(); ++id) KRPC_RETURN_IF_ERROR(CheckPlacement(context, id));
  Layout layout(query, std::move(coordinator), std::move(context));
  for (const Address& host : layout.hosts_) KRPC_RETURN_IF_ERROR(host.status());
  return layout;
}

Layout::Layout(UniqueId query, Address coordinator, QueryContextPB context)
    : query_(query),
      coordinator_(std::move(coordinator)),
      context_(std::move(context)),
      hosts_(context_.hosts().begin(), context_.hosts().end()) {}

Status Layout::Check(const InstancePB& instance) const {
  if (instance.fragment() >= static_cast<uint32_t>(plan().fragments_size()) ||
      instance.position() >= InstanceCount(instance.fragment()) ||
      instance.inputs_size() != fragment(instance.fragment()).inputs_size()) {
    return Status::InvalidArgument("an instance does not match the plan");
  }
  return Status::OK();
}

size_t Layout::InstanceCount(size_t fragment) const {
  return context_.fragments(static_cast<int>(fragment)).hosts_size();
}

size_t Layout::HostOf(size_t fragment, size_t position) const {
  return context_.fragments(static_cast<int>(fragment)).hosts(static_cast<int>(position));
}

UniqueId Layout::InstanceId(size_t fragment, size_t position) const {
  return {.high = query_.high, .low = query_.low + ((fragment + 1) << 32) + position};
}

exchange::ReceiverOptions Layout::ReceiverOf(size_t fragment, size_t position) const {
  exchange::ReceiverOptions options = {.id = {.fragment_instance = InstanceId(fragment, position)},
                                       .schema = SchemaOf(*FirstSenderTo(plan(), fragment)),
                                       .senders = SendersBefore(plan().fragments_size(), fragment)};
  for (const catalog::InputPB& input : this->fragment(fragment).inputs()) {
    for (const catalog::SortKeyPB& key : input.exchange().merge_keys()) {
      options.merge_keys.push_back({key.column(), key.descending(), key.nulls_first()});
    }
  }
  return options;
}

exchange::ReceiverOptions Layout::ResultReceiver() const {
  return {.id = {.fragment_instance = query_}, .schema = SchemaOf(fragment(0)), .senders = InstanceCount(0)};
}

exchange::SenderOptions Layout::SenderOf(size_t fragment, size_t position) const {
  const catalog::FragmentPB& sender = this->fragment(fragment);
  exchange::SenderOptions options = {.schema = SchemaOf(sender), .sender = position};
  if (sender.has_plan_root()) {
    options.destinations = {{.address = coordinator_, .receiver = {.fragment_instance = query_}}};
  } else {
    const catalog::DataStreamSinkPB& sink = sender.data_stream();
    options.sender += SendersBefore(fragment, sink.consumer());
    for (size_t receiver = 0; receiver < InstanceCount(sink.consumer()); ++receiver) {
      const size_t host = HostOf(sink.consumer(), receiver);
      options.destinations.push_back({.receiver = {.fragment_instance = InstanceId(sink.consumer(), receiver)}});
      if (host != HostOf(fragment, position)) options.destinations.back().address = hosts_[host];
    }
    // One destination gets every row whatever the partitioning, and this way they are not copied.
    if (options.destinations.size() > 1 && sink.partitioning() != catalog::DataStreamSinkPB::BROADCAST) {
      options.partitioning = sink.partitioning() == catalog::DataStreamSinkPB::HASH
                                 ? exchange::Partitioning::kHash
                                 : exchange::Partitioning::kRoundRobin;
      options.hash_columns.assign(sink.hash_columns().begin(), sink.hash_columns().end());
    }
  }
  return options;
}

size_t Layout::SendersBefore(size_t end, size_t consumer) const {
  size_t senders = 0;
  for (size_t id = 0; id < end; ++id) {
    if (fragment(id).has_data_stream() && ConsumerOf(fragment(id)) == consumer) senders += InstanceCount(id);
  }
  return senders;
}

size_t Layout::BuilderPosition(size_t builder, size_t position) const {
  if (fragment(builder).placement() == catalog::FragmentPB::EACH_INSTANCE) return position;
  const auto& hosts = context_.fragments(static_cast<int>(builder)).hosts();
  return std::ranges::find(hosts, HostOf(*ConsumerOf(fragment(builder)), position)) - hosts.begin();
}

exchange::FilterPlan Layout::Filters() const {
  exchange::FilterPlan filters = {
      .query_id = query_, .hosts = hosts_, .coordinator = hosts_.size(), .wait_timeout = kFilterWait};
  filters.hosts.push_back(coordinator_);
  for (int id = 0; id < plan().filters_size(); ++id) {
    const catalog::RuntimeFilterPB& filter = plan().filters(id);
    const catalog::FragmentPB& builder = fragment(filter.builder());
    std::set<size_t> targets;
    for (int scanner = 0; scanner < plan().fragments_size(); ++scanner) {
      const auto& hosts = context_.fragments(scanner).hosts();
      if (AppliesFilter(fragment(scanner), id)) targets.insert(hosts.begin(), hosts.end());
    }
    const auto& producers = context_.fragments(static_cast<int>(filter.builder())).hosts();
    filters.filters.push_back(
        {.id = id,
         .spec = {.kind = filter.kind() == catalog::RuntimeFilterPB::MIN_MAX ? exchange::FilterKind::kMinMax
                                                                             : exchange::FilterKind::kBloom,
                  .key_format = ArrowFormat(builder.output_types(static_cast<int>(filter.column()))),
                  .bloom_bytes = exchange::BloomBytesFor(filter.distinct_keys(), kBloomSizing)},
         .broadcast_join = builder.placement() == catalog::FragmentPB::EACH_HOST,
         .producers = {producers.begin(), producers.end()},
         .targets = {targets.begin(), targets.end()}});
  }
  return filters;
}

}  // namespace krpc::exec
