#include "duck/connection.h"

#include <new>
#include <utility>

#include "duck/connection_state.h"
#include "duck/quote.h"
#include "duck/vectors.h"

namespace krpc::exec {
namespace {

Status Stopped() { return Status::Aborted("the statement was stopped"); }
Status OutOfMemory() {
  return Status::RuntimeError(std::string(duck::kOutOfMemoryPrefix) + "it has reached its limit");
}

// The memory of a batch, which counts against the database until whoever has the batch lets go.
struct BatchMemory {
  ~BatchMemory() {
    const duck::Metered metered(meter.get());
    const duck::Chunk freed_chunk = std::move(chunk);
    const duck::Scratch freed_scratch = std::move(scratch);
  }

  std::shared_ptr<duck::MemoryMeter> meter;
  duck::Chunk chunk;
  duck::Scratch scratch{};
};

Result<exchange::Batch> ToBatch(const std::shared_ptr<BatchMemory>& memory, const exchange::Schema& schema,
                                const std::vector<duck::VectorType>& types) {
  const size_t rows = duckdb_data_chunk_get_size(memory->chunk.get());
  std::vector<exchange::ColumnBuffers> columns(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    // Rows that share one long string in DuckDB each get a copy here.
    const duck::Metered metered(memory->meter.get());
    const Result<exchange::ColumnBuffers> column =
        types[i].View(duckdb_data_chunk_get_vector(memory->chunk.get(), i), rows, memory->scratch);
    KRPC_RETURN_IF_ERROR(column.status());
    columns[i] = *column;
  }
  return exchange::Batch::FromBuffers(schema, rows, columns, memory);
}

Status CheckColumns(size_t count, const std::function<duckdb_logical_type(size_t)>& type_of,
                    const exchange::Schema& schema, const std::vector<duck::VectorType>& types) {
  if (count != types.size()) {
    return Status::IllegalState("the statement gives " + std::to_string(count) + " columns, and " +
                                std::to_string(types.size()) + " were expected");
  }
  for (size_t column = 0; column < types.size(); ++column) {
    if (!types[column].Matches(duck::LogicalType(type_of(column)).get())) {
      return Status::IllegalState("the statement's column " + std::to_string(column) +
                                  " does not have the expected Arrow type, " + schema.field(column).format);
    }
  }
  return Status::OK();
}

// Gives the bytes that it added.
size_t AppendText(duckdb_data_chunk chunk, std::vector<TextRow>& table) {
  const size_t columns = duckdb_data_chunk_get_column_count(chunk);
  size_t bytes = 0;
  for (size_t row = 0; row < duckdb_data_chunk_get_size(chunk); ++row) {
    TextRow& values = table.emplace_back(columns);
    bytes += columns * sizeof(values[0]);
    for (size_t column = 0; column < columns; ++column) {
      const duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, column);
      if (!duckdb_validity_row_is_valid(duckdb_vector_get_validity(vector), row)) continue;
      duckdb_string_t* const text = static_cast<duckdb_string_t*>(duckdb_vector_get_data(vector)) + row;
      bytes += values[column].emplace(duckdb_string_t_data(text), duckdb_string_t_length(*text)).size();
    }
  }
  return bytes;
}

}  // namespace

Connection::State::State(Handle connected, duck::Functions& database_functions,
                         std::shared_ptr<duck::MemoryMeter> database_meter, std::stop_token stop_token)
    : handle(std::move(connected)),
      functions(database_functions),
      meter(std::move(database_meter)),
      stop(std::move(stop_token)),
      interrupter(std::in_place, stop, [this] { AbandonStatement(); }) {}

Connection::State::~State() {
  AbandonStatement();
  interrupter.reset();
  {
    const duck::Metered metered(meter.get());
    duckdb_disconnect(handle.address());
  }
  // Only now, as DuckDB still starts the scans of an interrupted statement, though it does not read them.
  for (const int32_t number : callbacks) functions.Remove(number);
}

Result<Connection::State::Prepared> Connection::State::Prepare(const std::string& sql) {
  if (sql.find('\0') != std::string::npos) return Status::InvalidArgument("a name or a statement has a NUL character");
  // DuckDB forgets an interrupt as it prepares a statement, and again as it begins one, so the token is read after
  // each.
  if (stop.stop_requested()) return Stopped();
  AbandonStatement();
  Prepared prepared;
  if (duckdb_prepare(handle.get(), sql.c_str(), prepared.address()) == DuckDBError || stop.stop_requested()) {
    return Explain(duckdb_prepare_error(prepared.get()));
  }
  return prepared;
}

Result<Connection::State::Rows> Connection::State::Start(const std::string& sql, bool streaming) {
  const Result<Prepared> prepared = Prepare(sql);
  KRPC_RETURN_IF_ERROR(prepared.status());
  duck::Owned<duckdb_pending_result, duckdb_destroy_pending> pending;
  const auto begin = streaming ? duckdb_pending_prepared_streaming : duckdb_pending_prepared;
  if (begin(prepared->get(), pending.address()) == DuckDBError || stop.stop_requested()) {
    return Explain(duckdb_pending_error(pending.get()));
  }
  Rows rows;
  if (duckdb_execute_pending(pending.get(), rows.address()) == DuckDBError) {
    return Explain(duckdb_result_error(rows.address()));
  }
  return rows;
}

Status Connection::State::Fetch(Rows& rows, const std::function<Result<bool>(duck::Chunk&)>& take) try {
  while (!stop.stop_requested()) {
    duck::Chunk chunk(duckdb_fetch_chunk(rows.get()));
    if (chunk.get() == nullptr) {
      // No chunk is also how a failure looks.
      const char* const error = duckdb_result_error(rows.address());
      return error != nullptr || stop.stop_requested() ? Explain(error) : Status::OK();
    }
    const duck::Metered unmetered(nullptr);
    const Result<bool> more = take(chunk);
    if (!more.ok() || !*more) return more.status();
  }
  return Stopped();
} catch (const std::bad_alloc&) {
  return OutOfMemory();
}

Status Connection::State::Explain(const char* error) {
  if (meter->exceeded) return OutOfMemory();
  if (stop.stop_requested()) return Stopped();
  return callback_failure.ok() ? duck::ToStatus(error) : std::exchange(callback_failure, {});
}

Connection::Connection(std::unique_ptr<State> state) : state_(std::move(state)) {}

Connection::~Connection() = default;

Result<uint64_t> Connection::Execute(const std::string& sql) {
  const duck::Metered metered = state_->Meter();
  Result<State::Rows> rows = state_->Start(sql, false);
  KRPC_RETURN_IF_ERROR(rows.status());
  // duckdb_rows_changed gives 0 for CREATE TABLE AS.
  const duck::Chunk chunk(duckdb_fetch_chunk(rows->get()));
  if (const char* error = duckdb_result_error(rows->address())) return state_->Explain(error);
  if (chunk.get() == nullptr || duckdb_column_type(rows->address(), 0) != DUCKDB_TYPE_BIGINT) return uint64_t{0};
  return *static_cast<uint64_t*>(duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk.get(), 0)));
}

Result<std::vector<TextRow>> Connection::Query(const std::string& select) {
  const duck::Metered metered = state_->Meter();
  Result<State::Rows> rows = state_->Start(SelectAsText(select), true);
  KRPC_RETURN_IF_ERROR(rows.status());
  std::vector<TextRow> table;
  size_t bytes = 0;
  KRPC_RETURN_IF_ERROR(state_->Fetch(*rows, [&](const duck::Chunk& chunk) -> Result<bool> {
    bytes += AppendText(chunk.get(), table);
    if (bytes > kMaxTextBytes) return Status::NotSupported("the result is too large to be read at once");
    return true;
  }));
  return table;
}

Status Connection::Stream(const std::string& select, const exchange::Schema& schema, const BatchConsumer& consume) {
  const Result<BatchSource> source = Open(select, schema);
  KRPC_RETURN_IF_ERROR(source.status());
  while (true) {
    const Result<std::optional<exchange::Batch>> batch = source->next();
    if (!batch.ok() || !*batch) return batch.status();
    const Result<bool> more = consume(**batch);
    if (!more.ok() || !*more) return more.status();
  }
}

Result<BatchSource> Connection::Open(const std::string& select, const exchange::Schema& schema, uint64_t ahead_bytes) {
  const Result<std::vector<duck::VectorType>> types = duck::VectorType::FromArrow(schema);
  KRPC_RETURN_IF_ERROR(types.status());
  // Or nothing comes out until 1 MB is ready.
  KRPC_RETURN_IF_ERROR(Execute("SET streaming_buffer_size = '" + std::to_string(ahead_bytes + 1000) + "B'").status());
  std::optional<duck::Metered> metered(std::in_place, state_->meter.get(), state_->handle.get());
  Result<State::Rows> started = state_->Start(select, true);
  metered.reset();
  KRPC_RETURN_IF_ERROR(started.status());
  const std::shared_ptr<State::Rows> rows(new State::Rows(*std::move(started)),
                                          [meter = state_->meter](State::Rows* ended) {
                                            const duck::Metered freeing(meter.get());
                                            delete ended;
                                          });
  const auto type_of = [&](size_t column) { return duckdb_column_logical_type(rows->address(), column); };
  KRPC_RETURN_IF_ERROR(CheckColumns(duckdb_column_count(rows->address()), type_of, schema, *types));
  const auto next = [this, rows, schema, types = *types]() -> Result<std::optional<exchange::Batch>> {
    std::optional<exchange::Batch> taken;
    const duck::Metered fetching = state_->Meter();
    KRPC_RETURN_IF_ERROR(state_->Fetch(*rows, [&](duck::Chunk& chunk) -> Result<bool> {
      Result<exchange::Batch> batch =
          ToBatch(std::make_shared<BatchMemory>(state_->meter, std::move(chunk)), schema, types);
      KRPC_RETURN_IF_ERROR(batch.status());
      taken = *std::move(batch);
      return false;
    }));
    return taken;
  };
  return BatchSource{schema, next};
}

Status Connection::CheckTypes(const std::string& select, const exchange::Schema& schema) {
  const Result<std::vector<duck::VectorType>> types = duck::VectorType::FromArrow(schema);
  KRPC_RETURN_IF_ERROR(types.status());
  const duck::Metered metered = state_->Meter();
  const Result<State::Prepared> prepared = state_->Prepare(select);
  KRPC_RETURN_IF_ERROR(prepared.status());
  const auto type_of = [&](size_t i) { return duckdb_prepared_statement_column_logical_type(prepared->get(), i); };
  return CheckColumns(duckdb_prepared_statement_column_count(prepared->get()), type_of, schema, *types);
}

Result<std::string> Connection::AddSource(BatchSource source) {
  Result<std::vector<duck::VectorType>> types = duck::VectorType::FromArrow(source.schema);
  KRPC_RETURN_IF_ERROR(types.status());
  state_->callbacks.push_back(state_->functions.Add(
      duck::SourceScan{.source = std::move(source), .types = *std::move(types), .failure = &state_->callback_failure}));
  return duck::Functions::SourceCall(state_->callbacks.back());
}

Result<std::string> Connection::AddKeyTest(const std::string& key, const std::string& format, KeyTest test) {
  const Result<duck::VectorType> type = duck::VectorType::FromArrow(format);
  KRPC_RETURN_IF_ERROR(type.status());
  state_->callbacks.push_back(
      state_->functions.Add(duck::KeyCheck{.test = std::move(test), .format = format, .type = *type}));
  return duck::Functions::KeyTestCall(state_->callbacks.back(), key);
}

bool IsOutOfMemory(const Status& status) { return status.message().starts_with(duck::kOutOfMemoryPrefix); }

}  // namespace krpc::exec
