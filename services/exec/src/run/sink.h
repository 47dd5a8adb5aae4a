// Where an instance's rows go.
#pragma once

#include <krpc/control/plan.h>
#include <krpc/result.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "duck/connection.h"
#include "run/build.h"
#include "run/query_context.h"
#include "schedule/types.h"

namespace krpc::exec {

// The instance's thread calls Consume and then Finish. The query's thread may call the const methods meanwhile.
// A sink that is destroyed unfinished undoes what it can, and leaves nobody waiting.
class Sink {
 public:
  virtual ~Sink() = default;

  // Runs `select` and takes its rows. It may call `close_input` sooner than the instance would.
  virtual Status Consume(Connection& connection, const std::string& select,
                         const std::function<void()>& close_input) = 0;

  // Makes the rows safe or known. The instance's input has been closed.
  virtual Status Finish(Connection& connection) = 0;

  // False once nobody will read its rows. The instance is then stopped, and has succeeded.
  virtual bool IsWanted() const = 0;

  virtual void AddCounters(control::Counters& counters) const = 0;
};

// Each is for the instance at `position` of the fragment `fragment`.
Result<std::unique_ptr<Sink>> MakeSendingSink(const QueryContext& query, size_t fragment, size_t position);
std::unique_ptr<Sink> MakeTableSink(const QueryContext& query, size_t fragment, size_t position);
std::unique_ptr<Sink> MakeJoinBuilder(const QueryContext& query, size_t fragment, size_t position,
                                      std::shared_ptr<Build> build);

// The columns that the fragment's SQL must give.
inline exchange::Schema OutputSchema(const catalog::FragmentPB& fragment) {
  std::vector<exchange::Field> fields;
  for (const catalog::ColumnTypePB& type : fragment.output_types()) fields.push_back({.format = ArrowFormat(type)});
  return *exchange::Schema::Create(std::move(fields));  // The layout has checked them.
}

}  // namespace krpc::exec
