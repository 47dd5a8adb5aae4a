// The two sinks that keep a join's build side for the instances of one host.
#include <atomic>
#include <tuple>
#include <utility>
#include <vector>

#include "run/sink.h"
#include "schedule/counters.h"

namespace krpc::exec {
namespace {

// DuckDB cannot share a hash table, so each consumer hashes the rows again. A hash join's builder differs from a nested
// loop's only in that the plan may give it runtime filters to produce.
class JoinBuilder final : public Sink {
 public:
  JoinBuilder(const QueryContext& query, size_t fragment, size_t position, std::shared_ptr<Build> build)
      : schema_(OutputSchema(query.layout.fragment(fragment))),
        build_(std::move(build)),
        query_(query),
        position_(position) {
    for (const exchange::FilterRoute& route : query.filter_routes) {
      const catalog::RuntimeFilterPB& filter = query.layout.plan().filters(route.id);
      if (filter.builder() != fragment) continue;
      // Registering the query has checked the spec.
      parts_.push_back({route.id, filter.column(), *exchange::RuntimeFilter::Create(route.spec)});
    }
  }

  // Scans wait for a part from every builder.
  ~JoinBuilder() override {
    for (Part& part : parts_) part.filter.MakeAlwaysTrue();
    Produce();
  }

  Status Consume(Connection& connection, const std::string& select,
                 const std::function<void()>& /*close_input*/) override {
    const Result<uint64_t> rows = connection.Execute("CREATE TABLE " + build_->table() + " AS " + select);
    KRPC_RETURN_IF_ERROR(rows.status());
    rows_ = static_cast<int64_t>(*rows);
    return connection.CheckTypes("FROM " + build_->table(), schema_);
  }

  Status Finish(Connection& connection) override {
    build_->Publish();
    if (parts_.empty() || !query_.memory.has_room_for_filters) return Status::OK();
    KRPC_RETURN_IF_ERROR(InsertKeys(connection));
    Produce();
    return Status::OK();
  }

  // The other owners are its consumers. Only the query's thread changes their number.
  bool IsWanted() const override { return build_.use_count() > 1; }

  void AddCounters(control::Counters& counters) const override { counters[counter::kRowsOut] = rows_; }

 private:
  struct Part {
    int32_t id;
    size_t column;
    exchange::RuntimeFilter filter;
  };

  Status InsertKeys(Connection& connection) {
    std::string columns;
    std::vector<exchange::Field> fields;
    for (const Part& part : parts_) {
      columns += (columns.empty() ? "#" : ", #") + std::to_string(part.column + 1);
      fields.push_back(schema_.field(part.column));
    }
    const Result<exchange::Schema> keys = exchange::Schema::Create(std::move(fields));
    KRPC_RETURN_IF_ERROR(keys.status());
    const auto insert = [this](const exchange::Batch& batch) -> Result<bool> {
      for (size_t i = 0; i < parts_.size(); ++i) KRPC_RETURN_IF_ERROR(parts_[i].filter.Insert({batch, i}));
      return true;
    };
    return connection.Stream("SELECT " + columns + " FROM " + build_->table(), *keys, insert);
  }

  // A filter only saves work, so losing one fails nothing.
  void Produce() {
    for (Part& part : parts_) std::ignore = query_.filters.Produce(part.id, position_, std::move(part.filter));
    parts_.clear();
  }

  const exchange::Schema schema_;
  const std::shared_ptr<Build> build_;
  const QueryContext& query_;
  const size_t position_;
  std::vector<Part> parts_;  // Those not yet produced.
  std::atomic<int64_t> rows_ = 0;
};

}  // namespace

std::unique_ptr<Sink> MakeJoinBuilder(const QueryContext& query, size_t fragment, size_t position,
                                      std::shared_ptr<Build> build) {
  return std::make_unique<JoinBuilder>(query, fragment, position, std::move(build));
}

}  // namespace krpc::exec
