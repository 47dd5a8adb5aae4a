#pragma once

#include <krpc/exchange/batch.h>
#include <krpc/exchange/runtime_filter.h>
#include <krpc/result.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace krpc::exec {

// Each value as DuckDB casts it to VARCHAR, or nothing for NULL.
using TextRow = std::vector<std::optional<std::string>>;

// Rows that SQL reads.
struct BatchSource {
  exchange::Schema schema{};

  // May block, and is not woken by the connection's stop token. Gives nothing at the end. A failure fails the statement
  // with that very status.
  std::function<Result<std::optional<exchange::Batch>>()> next{};
};

// Sets a byte of `passes` to 1 or 0 for each key.
using KeyTest = std::function<void(const exchange::Keys& keys, std::span<uint8_t> passes)>;

// Gives whether it wants more. The batch is not empty, and may be kept after the database has gone.
using BatchConsumer = std::function<Result<bool>(const exchange::Batch& batch)>;

// Runs one statement at a time, on the caller's thread. A failure has DuckDB's message, as in "Conversion Error: ...",
// without its excerpt of the SQL.
class Connection {
 public:
  static constexpr size_t kMaxTextBytes = size_t{64} << 20;

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Gives the number of rows that the statement wrote.
  Result<uint64_t> Execute(const std::string& sql);

  // For anything that can be a sub-query, such as SELECT or DESCRIBE. Fails beyond kMaxTextBytes.
  Result<std::vector<TextRow>> Query(const std::string& select);

  // Gives the rows in order, as they are made. Fails unless the columns have exactly the types of `schema`.
  Status Stream(const std::string& select, const exchange::Schema& schema, const BatchConsumer& consume);

  // The same for a caller that pulls, until this connection's next statement or its end. DuckDB may make `ahead_bytes`
  // of rows before they are wanted.
  Result<BatchSource> Open(const std::string& select, const exchange::Schema& schema, uint64_t ahead_bytes = 0);

  // The same check, without running it.
  Status CheckTypes(const std::string& select, const exchange::Schema& schema);

  // Gives a call to put after FROM, whose columns are c0, c1 and so on. Its second scan is an error.
  Result<std::string> AddSource(BatchSource source);

  // Gives a condition on the expression `key`, whose type must be that of the Arrow format `format`.
  Result<std::string> AddKeyTest(const std::string& key, const std::string& format, KeyTest test);

 private:
  friend class Database;
  struct State;
  explicit Connection(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

// Whether a statement failed at the database's memory limit.
bool IsOutOfMemory(const Status& status);

}  // namespace krpc::exec
