// Real executors in this process, and as much of a coordinator as hand-made plans need.
#pragma once

#include <krpc/control/node.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "run/engine.h"
#include "run/scratch_folder.h"
#include "schedule/layout.h"

namespace krpc::exec::test {

// Each row's values, joined by '|'.
using Lines = std::vector<std::string>;

// A process's services.
struct Host {
  // With no options it is a coordinator.
  explicit Host(std::optional<EngineOptions> options);
  ~Host();

  Client client;
  exchange::StreamManager streams{client};
  exchange::FilterManager filters{client};
  Server server;
  std::shared_ptr<Engine> engine;
  std::unique_ptr<control::Node> node;
};

struct RunOptions {
  size_t instances_per_host = 1;
  uint64_t memory_bytes = uint64_t{256} << 20;
  // Without this, filters that go by the coordinator never arrive.
  bool relays_filters = true;
};

struct RunningQuery {
  // Reads the rest of the result, and waits until the executors have let go.
  Result<Lines> Finish();

  // The sum over a fragment's instances.
  int64_t Counter(size_t fragment, const std::string& name) const;

  Layout layout;
  std::optional<exchange::QueryFilters> filters;
  std::optional<exchange::Receiver> result;
  control::Query query;
};

class EngineCluster {
 public:
  explicit EngineCluster(size_t executors = 2, size_t max_threads = 16);

  // A path in a folder that goes with this.
  std::string Path(const std::string& name) const { return folder_.path() + "/" + name; }

  // Writes a Parquet file with row groups of kGroupRows, and gives a scan of all its columns with a range for each.
  static constexpr uint64_t kGroupRows = 10'240;
  catalog::InputPB Table(const std::string& name, const std::string& select);

  RunningQuery Start(const catalog::QueryPlanPB& plan, const RunOptions& options = {});
  Result<Lines> Run(const catalog::QueryPlanPB& plan, const RunOptions& options = {});

  Host& coordinator() { return coordinator_; }
  Host& executor(size_t index) { return *executors_.at(index); }

  // Whether no executor holds anything, in memory or on disk.
  bool IsIdle() const;

 private:
  const ScratchFolder folder_;
  Host coordinator_{std::nullopt};
  std::vector<std::unique_ptr<Host>> executors_;
};

// A fragment with no sink. `types` are as DuckDB writes them, with spaces between.
catalog::FragmentPB Fragment(catalog::FragmentPB::Placement placement, const std::string& sql, const std::string& types,
                             const std::vector<catalog::InputPB>& inputs = {});

catalog::InputPB Exchange(const std::vector<uint32_t>& merge_columns = {});
catalog::InputPB BuildOf(uint32_t fragment);
catalog::InputPB Filtered(catalog::InputPB scan, uint32_t filter, uint32_t column = 0);

// It broadcasts if there are no columns to hash.
catalog::FragmentPB SendTo(uint32_t consumer, catalog::FragmentPB fragment,
                           const std::vector<uint32_t>& hash_columns = {});
catalog::FragmentPB HashBuildFor(uint32_t consumer, catalog::FragmentPB fragment);
catalog::FragmentPB LoopBuildFor(uint32_t consumer, catalog::FragmentPB fragment);

// The first fragment gets the plan root sink or, if a folder is named, the table sink. That folder is made.
catalog::QueryPlanPB Plan(const std::vector<catalog::FragmentPB>& fragments, const std::string& write_folder = "");

void AddFilter(catalog::QueryPlanPB& plan, catalog::RuntimeFilterPB::Kind kind, uint32_t builder);

// From one DuckDB with no confinement.
Lines AskDuckDb(const std::string& select);

}  // namespace krpc::exec::test
