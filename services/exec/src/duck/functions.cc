#include "duck/functions.h"

#include <algorithm>
#include <utility>

#include "duck/memory_meter.h"

namespace krpc::exec::duck {
namespace {

constexpr char kSourceFunction[] = "krpc_source";
constexpr char kKeyTestFunction[] = "krpc_passes";

void BindSource(duckdb_bind_info info) {
  const Owned<duckdb_value, duckdb_destroy_value> number(duckdb_bind_get_parameter(info, 0));
  auto* const scan =
      static_cast<Functions*>(duckdb_bind_get_extra_info(info))->Find<SourceScan>(duckdb_get_int32(number.get()));
  if (scan == nullptr) return duckdb_bind_set_error(info, "there is no such source");
  for (size_t column = 0; column < scan->types.size(); ++column) {
    const std::string name = "c" + std::to_string(column);
    duckdb_bind_add_result_column(info, name.c_str(), scan->types[column].MakeLogicalType().get());
  }
  // A guess of one row would make DuckDB plan for a tiny input.
  duckdb_bind_set_cardinality(info, 1'000'000, false);
  duckdb_bind_set_bind_data(info, scan, nullptr);
}

void StartSource(duckdb_init_info info) {
  auto& scan = *static_cast<SourceScan*>(duckdb_init_get_bind_data(info));
  if (!std::exchange(scan.started, true)) return;
  *scan.failure = Status::IllegalState("the plan reads a stream twice, and would have missed its rows");
  duckdb_init_set_error(info, scan.failure->message().c_str());
}

void ReadSource(duckdb_function_info info, duckdb_data_chunk output) {
  auto& scan = *static_cast<SourceScan*>(duckdb_function_get_bind_data(info));
  // To DuckDB, no rows means the end.
  while (!scan.ended && scan.next_row == scan.batch.rows()) {
    const Metered unmetered(nullptr);  // The exchange has a share of its own.
    scan.batch = {};
    scan.next_row = 0;
    Result<std::optional<exchange::Batch>> next = scan.source.next();
    if (!next.ok()) {
      *scan.failure = next.status();
      return duckdb_function_set_error(info, "the source failed");
    }
    scan.ended = !next->has_value();
    if (!scan.ended) scan.batch = **std::move(next);
  }
  const size_t rows = std::min<size_t>(scan.batch.rows() - scan.next_row, duckdb_vector_size());
  for (size_t column = 0; rows > 0 && column < scan.types.size(); ++column) {
    const duckdb_vector vector = duckdb_data_chunk_get_vector(output, column);
    scan.types[column].Fill(vector, scan.batch.column(column), scan.next_row, rows);
  }
  scan.next_row += rows;
  duckdb_data_chunk_set_size(output, rows);
}

void TestKeys(duckdb_function_info info, duckdb_data_chunk input, duckdb_vector output) {
  const size_t rows = duckdb_data_chunk_get_size(input);
  if (rows == 0) return;
  const int32_t number = *static_cast<int32_t*>(duckdb_vector_get_data(duckdb_data_chunk_get_vector(input, 0)));
  const auto* const check =
      static_cast<Functions*>(duckdb_scalar_function_get_extra_info(info))->Find<KeyCheck>(number);
  const duckdb_vector keys = duckdb_data_chunk_get_vector(input, 1);
  if (check == nullptr || !check->type.Matches(LogicalType(duckdb_vector_get_column_type(keys)).get())) {
    return duckdb_scalar_function_set_error(info, "there is no such test for keys of this type");
  }
  const Metered unmetered(nullptr);
  Scratch scratch;
  const Result<exchange::ColumnBuffers> buffers = check->type.View(keys, rows, scratch);
  if (!buffers.ok()) return duckdb_scalar_function_set_error(info, buffers.status().message().c_str());
  check->test({check->format, rows, *buffers}, {static_cast<uint8_t*>(duckdb_vector_get_data(output)), rows});
}

}  // namespace

std::string Functions::SourceCall(int32_t number) { return kSourceFunction + ("(" + std::to_string(number) + ")"); }

std::string Functions::KeyTestCall(int32_t number, const std::string& key) {
  return kKeyTestFunction + ("(" + std::to_string(number) + ", " + key + ")");
}

Status Functions::Register(duckdb_connection connection) {
  const LogicalType number(duckdb_create_logical_type(DUCKDB_TYPE_INTEGER));

  const Owned<duckdb_table_function, duckdb_destroy_table_function> source(duckdb_create_table_function());
  duckdb_table_function_set_name(source.get(), kSourceFunction);
  duckdb_table_function_add_parameter(source.get(), number.get());
  duckdb_table_function_set_extra_info(source.get(), this, nullptr);
  duckdb_table_function_set_bind(source.get(), BindSource);
  duckdb_table_function_set_init(source.get(), StartSource);
  duckdb_table_function_set_function(source.get(), ReadSource);

  const Owned<duckdb_scalar_function, duckdb_destroy_scalar_function> test(duckdb_create_scalar_function());
  duckdb_scalar_function_set_name(test.get(), kKeyTestFunction);
  duckdb_scalar_function_add_parameter(test.get(), number.get());
  duckdb_scalar_function_add_parameter(test.get(), LogicalType(duckdb_create_logical_type(DUCKDB_TYPE_ANY)).get());
  duckdb_scalar_function_set_return_type(test.get(),
                                         LogicalType(duckdb_create_logical_type(DUCKDB_TYPE_BOOLEAN)).get());
  duckdb_scalar_function_set_special_handling(test.get());  // NULL is a key like any other.
  duckdb_scalar_function_set_volatile(test.get());          // A test may change its mind.
  duckdb_scalar_function_set_extra_info(test.get(), this, nullptr);
  duckdb_scalar_function_set_function(test.get(), TestKeys);

  if (duckdb_register_table_function(connection, source.get()) == DuckDBError ||
      duckdb_register_scalar_function(connection, test.get()) == DuckDBError) {
    return Status::RuntimeError("DuckDB refused to register a function");
  }
  return Status::OK();
}

int32_t Functions::Add(Callback callback) {
  const std::lock_guard lock(mutex_);
  callbacks_.emplace(++last_number_, std::move(callback));
  return last_number_;
}

void Functions::Remove(int32_t number) {
  const std::lock_guard lock(mutex_);
  callbacks_.erase(number);
}

}  // namespace krpc::exec::duck
