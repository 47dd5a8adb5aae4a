#include "schedule/plan_check.h"

#include <algorithm>
#include <string>

#include "schedule/types.h"

namespace krpc::exec {
namespace {

using catalog::FragmentPB;
using catalog::InputPB;
using catalog::QueryPlanPB;

constexpr int kMaxFragments = 10'000;

Status Require(bool condition, const char* otherwise) {
  return condition ? Status::OK() : Status::InvalidArgument(otherwise);
}

bool Within(size_t position, int size) { return position < static_cast<size_t>(size); }

bool HaveSameTypes(const FragmentPB& one, const FragmentPB& other) {
  return std::ranges::equal(one.output_types(), other.output_types(), {}, SqlType, SqlType);
}

Status CheckScan(const QueryPlanPB& plan, const catalog::ScanInputPB& scan) {
  KRPC_RETURN_IF_ERROR(Require(!scan.columns().empty(), "a scan has no columns"));
  for (const uint32_t column : scan.columns()) {
    KRPC_RETURN_IF_ERROR(Require(Within(column, scan.table().columns_size()), "a scan's column is out of range"));
    KRPC_RETURN_IF_ERROR(CheckType(scan.table().columns(static_cast<int>(column)).type()));
  }
  for (const catalog::ScanFilterPB& filter : scan.filters()) {
    KRPC_RETURN_IF_ERROR(
        Require(Within(filter.filter(), plan.filters_size()) && Within(filter.column(), scan.columns_size()),
                "a scan's filter is out of range"));
  }
  return Status::OK();
}

Status CheckInput(const QueryPlanPB& plan, int id, const InputPB& input) {
  if (input.has_scan()) return CheckScan(plan, input.scan());
  if (input.has_build()) {
    const uint32_t builder = input.build().fragment();
    KRPC_RETURN_IF_ERROR(Require(Within(builder, plan.fragments_size()), "a build input is out of range"));
    const FragmentPB& source = plan.fragments(static_cast<int>(builder));
    const bool may_share = source.placement() == FragmentPB::EACH_INSTANCE && builder > static_cast<uint32_t>(id);
    return Require(IsJoinBuilder(source) && (ConsumerOf(source) == id || may_share),
                   "a build input is not built for it");
  }
  const FragmentPB* const sender = FirstSenderTo(plan, id);
  KRPC_RETURN_IF_ERROR(Require(input.has_exchange() && sender != nullptr, "an input has no source"));
  return Require(
      std::ranges::all_of(input.exchange().merge_keys(),
                          [&](const auto& key) { return Within(key.column(), sender->output_types_size()); }),
      "a merge key is out of range");
}

Status CheckSink(const QueryPlanPB& plan, int id) {
  const FragmentPB& fragment = plan.fragments(id);
  const bool follows_consumer =
      fragment.placement() == FragmentPB::EACH_HOST || fragment.placement() == FragmentPB::EACH_INSTANCE;
  KRPC_RETURN_IF_ERROR(
      Require(FragmentPB::Placement_IsValid(fragment.placement()) && follows_consumer == IsJoinBuilder(fragment),
              "its placement does not suit its sink"));
  if (id == 0) {
    KRPC_RETURN_IF_ERROR(Require(fragment.output_types_size() == plan.columns_size(), "it lacks the result's columns"));
    return Require(plan.has_write() ? fragment.has_table() : fragment.has_plan_root(), "it has the wrong sink");
  }
  // Rows only go to earlier fragments, so there is no cycle.
  const size_t consumer = ConsumerOf(fragment).value_or(id);
  KRPC_RETURN_IF_ERROR(Require(Within(consumer, id), "its rows do not reach the root"));
  const auto reads_it = [&](const InputPB& input) {
    return IsJoinBuilder(fragment) ? input.has_build() && input.build().fragment() == static_cast<uint32_t>(id)
                                   : input.has_exchange();
  };
  KRPC_RETURN_IF_ERROR(Require(std::ranges::any_of(plan.fragments(static_cast<int>(consumer)).inputs(), reads_it),
                               "its consumer does not read it"));
  if (!fragment.has_data_stream()) return Status::OK();
  const catalog::DataStreamSinkPB& sink = fragment.data_stream();
  KRPC_RETURN_IF_ERROR(
      Require(catalog::DataStreamSinkPB::Partitioning_IsValid(sink.partitioning()) &&
                  std::ranges::all_of(sink.hash_columns(),
                                      [&](uint32_t column) { return Within(column, fragment.output_types_size()); }),
              "its partitioning is out of range"));
  return Require(HaveSameTypes(fragment, *FirstSenderTo(plan, consumer)), "its types differ from another sender's");
}

Status CheckFragment(const QueryPlanPB& plan, int id) {
  const FragmentPB& fragment = plan.fragments(id);
  KRPC_RETURN_IF_ERROR(Require(!fragment.output_types().empty(), "it has no columns"));
  KRPC_RETURN_IF_ERROR(
      Require(std::ranges::count_if(fragment.inputs(), &InputPB::has_exchange) <= 1, "it has two exchange inputs"));
  for (const InputPB& input : fragment.inputs()) KRPC_RETURN_IF_ERROR(CheckInput(plan, id, input));
  return CheckSink(plan, id);
}

Status CheckFilter(const QueryPlanPB& plan, const catalog::RuntimeFilterPB& filter) {
  KRPC_RETURN_IF_ERROR(Require(Within(filter.builder(), plan.fragments_size()), "a filter's builder is out of range"));
  const FragmentPB& builder = plan.fragments(static_cast<int>(filter.builder()));
  return Require(builder.has_hash_join_builder() && Within(filter.column(), builder.output_types_size()),
                 "a filter's key is not a column of a hash join builder");
}

}  // namespace

Status CheckPlan(const QueryPlanPB& plan) {
  KRPC_RETURN_IF_ERROR(Require(!plan.fragments().empty() && plan.fragments_size() <= kMaxFragments,
                               "the plan has no fragments, or too many"));
  for (const catalog::ColumnPB& column : plan.columns()) KRPC_RETURN_IF_ERROR(CheckType(column.type()));
  for (const FragmentPB& fragment : plan.fragments()) {
    for (const catalog::ColumnTypePB& type : fragment.output_types()) KRPC_RETURN_IF_ERROR(CheckType(type));
  }
  for (const catalog::RuntimeFilterPB& filter : plan.filters()) KRPC_RETURN_IF_ERROR(CheckFilter(plan, filter));
  for (int id = 0; id < plan.fragments_size(); ++id) {
    KRPC_RETURN_IF_ERROR(CheckFragment(plan, id).Prepend("fragment " + std::to_string(id) + " of the plan"));
  }
  return Status::OK();
}

std::optional<size_t> ConsumerOf(const FragmentPB& fragment) {
  if (fragment.has_data_stream()) return fragment.data_stream().consumer();
  if (fragment.has_hash_join_builder()) return fragment.hash_join_builder().consumer();
  if (fragment.has_nested_loop_join_builder()) return fragment.nested_loop_join_builder().consumer();
  return std::nullopt;
}

bool IsJoinBuilder(const FragmentPB& fragment) {
  return fragment.has_hash_join_builder() || fragment.has_nested_loop_join_builder();
}

const FragmentPB* FirstSenderTo(const QueryPlanPB& plan, size_t fragment) {
  const auto found = std::ranges::find_if(plan.fragments(), [&](const FragmentPB& sender) {
    return sender.has_data_stream() && sender.data_stream().consumer() == fragment;
  });
  return found == plan.fragments().end() ? nullptr : &*found;
}

}  // namespace krpc::exec
