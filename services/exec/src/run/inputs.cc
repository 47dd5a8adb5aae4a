#include "run/inputs.h"

#include <utility>

#include "files/scan.h"
#include "files/sql.h"
#include "run/range_condition.h"
#include "run/stopwatch.h"
#include "schedule/counters.h"
#include "schedule/types.h"

namespace krpc::exec {
namespace {

const catalog::ColumnTypePB& KeyType(const Layout& layout, const catalog::ScanFilterPB& use) {
  const catalog::RuntimeFilterPB& filter = layout.plan().filters(static_cast<int>(use.filter()));
  return layout.fragment(filter.builder()).output_types(static_cast<int>(filter.column()));
}

// `filter` is null if it is late.
Result<std::string> FilterCondition(Connection& connection, const catalog::ScanInputPB& scan,
                                    const catalog::ScanFilterPB& use, const catalog::ColumnTypePB& type,
                                    const exchange::FilterTarget& target, const exchange::RuntimeFilter* filter) {
  std::string key = "c" + std::to_string(use.column());
  const auto column = static_cast<int>(scan.columns(static_cast<int>(use.column())));
  // A value that does not fit matches nothing, and the join may never see its row.
  if (SqlType(scan.table().columns(column).type()) != SqlType(type)) key = files::TryCast(key, SqlType(type));
  if (filter != nullptr) {
    if (std::optional<std::string> range = RangeCondition(*filter, type, key)) return *std::move(range);
  }
  return connection.AddKeyTest(key, ArrowFormat(type), [target](const exchange::Keys& keys, std::span<uint8_t> passes) {
    target.Apply(keys, passes);
  });
}

}  // namespace

Inputs::Inputs(const QueryContext& query, const InstancePB& instance, std::stop_token stop)
    : query_(query),
      instance_(instance),
      fragment_(query.layout.fragment(instance.fragment())),
      stop_(std::move(stop)) {}

Status Inputs::Open(const BuildFinder& find_build) {
  for (int i = 0; i < fragment_.inputs_size(); ++i) {
    const catalog::InputPB& input = fragment_.inputs(i);
    if (input.has_build()) {
      const size_t builder = input.build().fragment();
      builds_[i] = find_build(builder, query_.layout.BuilderPosition(builder, instance_.position()));
    } else if (input.has_exchange()) {
      exchange::ReceiverOptions options = query_.layout.ReceiverOf(instance_.fragment(), instance_.position());
      options.buffer_bytes = query_.memory.stream_buffer;
      Result<exchange::Receiver> receiver = query_.resources.streams.CreateReceiver(std::move(options));
      KRPC_RETURN_IF_ERROR(receiver.status());
      receiver_ = *std::move(receiver);
      // To cancel it would fail the senders. But a stop may only mean that a LIMIT is met, and control reports
      // failures.
      close_on_stop_.emplace(stop_, [this] { receiver_->Close(); });
    } else {
      std::vector<exchange::FilterTarget>& targets = targets_[i];
      for (const catalog::ScanFilterPB& use : input.scan().filters()) {
        Result<exchange::FilterTarget> target = query_.filters.Target(static_cast<int32_t>(use.filter()));
        KRPC_RETURN_IF_ERROR(target.status());
        targets.push_back(*std::move(target));
      }
    }
  }
  return Status::OK();
}

Result<std::string> Inputs::Bind(Connection& connection) {
  for (const auto& [input, build] : builds_) {
    const Stopwatch stopwatch(build_wait_);
    KRPC_RETURN_IF_ERROR(build->Wait(stop_));
  }
  std::string clause;
  for (int i = 0; i < fragment_.inputs_size(); ++i) {
    const Result<std::string> select = BindOne(connection, i);
    KRPC_RETURN_IF_ERROR(select.status());
    clause += (i == 0 ? "WITH input_" : ", input_") + std::to_string(i) + " AS NOT MATERIALIZED (" + *select + ")\n";
  }
  return clause;
}

Result<std::string> Inputs::BindOne(Connection& connection, int input) {
  if (fragment_.inputs(input).has_scan()) return BindScan(connection, input);
  if (fragment_.inputs(input).has_build()) return "FROM " + builds_.at(input)->table();
  const auto next = [this]() -> Result<std::optional<exchange::Batch>> {
    if (closed_) return Status::IllegalState("the plan merges the rows of a fragment that does not sort them");
    return receiver_->Next();
  };
  const Result<std::string> source = connection.AddSource({.schema = receiver_->schema(), .next = next});
  KRPC_RETURN_IF_ERROR(source.status());
  return "FROM " + *source;
}

Result<std::string> Inputs::BindScan(Connection& connection, int input) {
  const catalog::ScanInputPB& scan = fragment_.inputs(input).scan();
  const ScanRangesPB& ranges = instance_.inputs(input);
  for (const catalog::ScanRangePB& range : ranges.ranges()) {
    KRPC_RETURN_IF_ERROR(CheckNoSecrets(range.path(), query_.resources.secret_files));  // It may be a link.
  }
  const ScanOptions options = {
      .database = query_.database,
      .scratch_dir = query_.scratch_folder,
      .spare_bytes = query_.memory.database / 4 / query_.layout.InstanceCount(instance_.fragment()),
      .cores = query_.resources.cores,
      .stop = stop_};
  std::string conditions;
  for (int i = 0; i < scan.filters_size() && !ranges.ranges().empty(); ++i) {
    const exchange::FilterTarget& target = targets_.at(input)[i];
    std::shared_ptr<const exchange::RuntimeFilter> filter;
    {
      const Stopwatch stopwatch(filter_wait_);
      filter = target.Wait(stop_);
    }
    if (filter != nullptr && filter->passes_nothing()) return ScanSql(connection, scan, {}, options);
    if (filter != nullptr && filter->always_true()) continue;
    const catalog::ScanFilterPB& use = scan.filters(i);
    const Result<std::string> condition =
        FilterCondition(connection, scan, use, KeyType(query_.layout, use), target, filter.get());
    KRPC_RETURN_IF_ERROR(condition.status());
    conditions += (conditions.empty() ? " WHERE " : " AND ") + *condition;
  }
  Result<std::string> select = ScanSql(connection, scan, ranges, options);
  if (!select.ok() || conditions.empty()) return select;
  return "FROM (" + *select + ")" + conditions;
}

void Inputs::Close() {
  closed_ = true;
  if (receiver_) receiver_->Close();
}

void Inputs::AddCounters(control::Counters& counters) const {
  if (receiver_) {
    const exchange::ReceiverStats received = receiver_->GetStats();
    counters[counter::kRowsReceived] = static_cast<int64_t>(received.rows_dequeued);
    counters[counter::kBytesReceived] = static_cast<int64_t>(received.bytes_received);
    counters[counter::kInputWait] = Nanoseconds(received.data_wait_time);
  }
  if (!builds_.empty()) counters[counter::kBuildWait] = build_wait_;
  for (const auto& [input, targets] : targets_) {
    for (const exchange::FilterTarget& target : targets) {
      const exchange::FilterTargetStats stats = target.GetStats();
      counters[counter::kFilterWait] = filter_wait_;
      counters[counter::kFiltersArrived] += stats.arrived ? 1 : 0;
      counters[counter::kRowsFiltered] += static_cast<int64_t>(stats.rows_rejected);
    }
  }
}

}  // namespace krpc::exec
