#include "files/csv_scan.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "duck/database.h"
#include "duck/quote.h"
#include "files/csv_file.h"
#include "files/paths.h"
#include "schedule/types.h"

namespace krpc::exec::files {
namespace {

// What a thread of DuckDB's reader holds, with its rows that wait their turn.
constexpr uint64_t kThreadBytes = uint64_t{24} << 20;

// Below this, opening a database takes longer than its threads save.
constexpr uint64_t kLeastSharedBytes = uint64_t{32} << 20;

struct CsvReader {
  Result<std::optional<exchange::Batch>> Next() {
    while (rows.next || opened < ranges.ranges_size()) {
      if (!rows.next) {
        KRPC_RETURN_IF_ERROR(Open(ranges.ranges(opened++)));
        continue;
      }
      const Result<std::optional<exchange::Batch>> batch = rows.next();
      if (!batch.ok()) {
        KRPC_RETURN_IF_ERROR(std::exchange(is_quick, false) ? Start() : ExplainCsvFailure(path, batch.status()));
      } else if (!*batch) {
        rows = {};
      } else if (read += (*batch)->rows(); read > given) {
        return {(*batch)->Slice((*batch)->rows() - (read - std::exchange(given, read)))};
      }
    }
    return std::optional<exchange::Batch>();
  }

  Status Open(const catalog::ScanRangePB& range) {
    path = range.path();
    KRPC_RETURN_IF_ERROR(Connect(range.bytes()));
    Result<CsvFile> found = OpenCsv(*connection, path, table, options);
    KRPC_RETURN_IF_ERROR(found.status());
    file = *std::move(found);
    is_quick = true;
    given = 0;
    return file.fields.empty() ? Status::OK() : Start();
  }

  // From the file's first row.
  Status Start() {
    rows = {};
    read = 0;
    const std::string name = QuoteLiteral(path);
    const Result<std::string> select =
        SelectColumns(columns, WithFolders(file.fields, table, path, name), table.csv(), path, name);
    KRPC_RETURN_IF_ERROR(select.status());
    Result<BatchSource> source = connection->Open(*select + (is_quick ? file.quick_from : file.from), schema,
                                                  threads > 1 ? threads * kThreadBytes / 2 : 0);
    if (!source.ok()) return std::exchange(is_quick, false) ? Start() : ExplainCsvFailure(path, source.status());
    rows = *std::move(source);
    return Status::OK();
  }

  // Only DuckDB can share a CSV file among threads. The query's database must have none, as its inputs would block
  // them.
  Status Connect(uint64_t file_bytes) {
    const uint64_t most = std::min<uint64_t>(options.spare_bytes / kThreadBytes, options.cores);
    if (threads == 1 && most > 1 && file_bytes >= kLeastSharedBytes) {
      threads = most;
      Result<std::unique_ptr<Database>> own = Database::Open();
      KRPC_RETURN_IF_ERROR(own.status());
      const Result<std::string> location = LocalPath(table.location());
      KRPC_RETURN_IF_ERROR(location.status());
      database = *std::move(own);
      // The meter cannot follow memory from thread to thread. The reader's is all in buffers, which DuckDB counts.
      KRPC_RETURN_IF_ERROR(database->Confine({.memory_bytes = options.spare_bytes,
                                              .most_memory_bytes = UINT64_MAX,
                                              .locations = {*location, GlobLiteral(*location), options.scratch_dir},
                                              .threads = threads}));
      connection.reset();
    }
    if (connection != nullptr) return Status::OK();
    Result<std::unique_ptr<Connection>> made = (database ? *database : options.database).Connect(options.stop);
    KRPC_RETURN_IF_ERROR(made.status());
    connection = *std::move(made);
    return Status::OK();
  }

  catalog::TablePB table;
  Columns columns;
  exchange::Schema schema;
  ScanRangesPB ranges;
  ScanOptions options;
  int opened = 0;
  uint64_t threads = 1;
  // Of the open file. If the quick statement fails, the other starts again, and passes over the rows that were given.
  std::string path{};
  bool is_quick = true;
  uint64_t read = 0;
  uint64_t given = 0;
  // Each needs those before it.
  CsvFile file{};
  std::unique_ptr<Database> database{};
  std::unique_ptr<Connection> connection{};
  BatchSource rows{};
};

}  // namespace

BatchSource CsvSource(const catalog::TablePB& table, const Columns& columns, const ScanRangesPB& ranges,
                      const ScanOptions& options) {
  std::vector<exchange::Field> fields;
  for (const catalog::ColumnPB& column : columns) fields.push_back({.format = ArrowFormat(column.type())});
  const exchange::Schema schema = *exchange::Schema::Create(std::move(fields));
  const auto reader = std::make_shared<CsvReader>(CsvReader{table, columns, schema, ranges, options});
  return {.schema = schema, .next = [reader] { return reader->Next(); }};
}

}  // namespace krpc::exec::files
