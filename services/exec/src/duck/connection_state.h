#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "duck/api.h"
#include "duck/connection.h"
#include "duck/functions.h"
#include "duck/memory_meter.h"

namespace krpc::exec {

struct Connection::State {
  using Handle = duck::Owned<duckdb_connection, duckdb_disconnect>;
  using Prepared = duck::Owned<duckdb_prepared_statement, duckdb_destroy_prepare>;
  using Rows = duck::Owned<duckdb_result, duckdb_destroy_result>;

  State(Handle connected, duck::Functions& database_functions, std::shared_ptr<duck::MemoryMeter> database_meter,
        std::stop_token stop_token);
  ~State();

  // DuckDB runs what is left of an unfinished statement when the next begins or the connection closes, unless it has
  // been interrupted. Its sources may have gone by then.
  void AbandonStatement() const { duckdb_interrupt(handle.get()); }

  duck::Metered Meter() const { return duck::Metered(meter.get(), handle.get()); }

  Result<Prepared> Prepare(const std::string& sql);
  Result<Rows> Start(const std::string& sql, bool streaming);

  // Gives `take` each chunk, until it gives false. What `take` allocates is not metered.
  Status Fetch(Rows& rows, const std::function<Result<bool>(duck::Chunk&)>& take);

  // The cause of a failure that DuckDB reports as `error`.
  Status Explain(const char* error);

  Handle handle;
  duck::Functions& functions;
  const std::shared_ptr<duck::MemoryMeter> meter;
  const std::stop_token stop;
  std::optional<std::stop_callback<std::function<void()>>> interrupter;
  std::vector<int32_t> callbacks;
  Status callback_failure;
};

}  // namespace krpc::exec
