#include "files/parquet_scan.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <map>
#include <utility>

#include "files/parquet_types.h"
#include "files/paths.h"
#include "files/words.h"

namespace krpc::exec::files {
namespace {

constexpr uint64_t kNoEnd = std::numeric_limits<int64_t>::max();

std::string Alias(size_t position) { return "p" + std::to_string(position); }

// The rows are the nodes of each file's schema, parents first.
std::map<std::string, Fields> ToSchemas(const std::vector<TextRow>& nodes) {
  std::map<std::string, Fields> schemas;
  // The field that the next so many nodes are part of.
  Field* field = nullptr;
  int64_t nested_left = 0;
  for (const TextRow& node : nodes) {
    const auto [schema, is_root] = schemas.try_emplace(node[0].value_or(""));
    const int64_t children = std::stoll(node[3].value_or("0"));
    if (is_root) {
      nested_left = 0;
      continue;
    }
    if (nested_left == 0) {
      const bool nested = children > 0 || node[4] == "REPEATED" || !node[2];
      field = &schema->second.emplace_back(Field{ColumnName(node[1].value_or("")), Alias(schema->second.size()),
                                                 nested ? std::string(kNestedType) : *node[2]});
      ++nested_left;
    }
    nested_left += children - 1;
    if (node[5] == "true") field->type = kWideDecimalType;
  }
  return schemas;
}

// Renames every column, so that none can hide DuckDB's `filename` and `file_row_number`.
Result<std::string> FromParquet(const std::vector<std::string>& paths, const Fields& fields) {
  const Result<std::string> list = PathList(paths);
  KRPC_RETURN_IF_ERROR(list.status());
  std::vector<std::string> aliases;
  for (const Field& field : fields) {
    if (!field.is_folder) aliases.push_back(field.value);
  }
  return " FROM read_parquet(" + *list + ", hive_partitioning = false) AS stored(" + Join(aliases, ", ") + ")";
}

using RowRanges = std::vector<std::pair<uint64_t, uint64_t>>;

// Empty for the whole file.
std::string RowCondition(const RowRanges& ranges) {
  std::vector<std::string> choices;
  for (const auto& [first, end] : ranges) {
    std::vector<std::string> bounds;
    if (first > 0) bounds.push_back("file_row_number >= " + std::to_string(first));
    if (end < kNoEnd) bounds.push_back("file_row_number < " + std::to_string(end));
    if (bounds.empty()) return "";
    choices.push_back("(" + Join(bounds, " AND ") + ")");
  }
  return Join(choices, " OR ");
}

}  // namespace

Result<FilesBySchema> ReadSchemas(Connection& connection, const catalog::TablePB& table,
                                  const std::vector<std::string>& paths) {
  constexpr size_t kFilesAtOnce = 64;
  FilesBySchema groups;
  for (size_t first = 0; first < paths.size(); first += kFilesAtOnce) {
    const std::vector some(paths.begin() + first, paths.begin() + std::min(paths.size(), first + kFilesAtOnce));
    for (const std::string& path : some) {
      if (access(path.c_str(), R_OK) != 0) return AccessError("read file", path, errno);
    }
    const Result<std::string> list = PathList(some);
    KRPC_RETURN_IF_ERROR(list.status());
    const Result<std::vector<TextRow>> nodes = connection.Query(
        "SELECT file_name, name, duckdb_type, num_children, repetition_type, "
        "duckdb_type = 'DOUBLE' AND type <> 'DOUBLE' FROM parquet_schema(" +
        *list + ")");
    KRPC_RETURN_IF_ERROR(nodes.status());
    std::map<std::string, Fields> schemas = ToSchemas(*nodes);
    for (const std::string& path : some) {
      const Fields& own = schemas[path];
      const auto has = [&](const catalog::ColumnPB& column) { return Find(own, column.name()) != nullptr; };
      if (!table.columns().empty() && std::ranges::none_of(table.columns(), has)) {
        return FileError(path, "it has none of the table's columns");
      }
      groups[WithFolders(own, table, path, "filename")].push_back(path);
    }
  }
  return groups;
}

Result<std::string> ParquetScanSql(Connection& connection, const catalog::TablePB& table, const Columns& columns,
                                   const ScanRangesPB& ranges) {
  std::vector<std::string> paths;
  std::map<std::string, RowRanges> rows;
  for (const catalog::ScanRangePB& range : ranges.ranges()) {
    RowRanges& of_file = rows[range.path()];
    const uint64_t end = range.has_end_row() ? range.end_row() : kNoEnd;
    if (of_file.empty()) paths.push_back(range.path());
    if (!of_file.empty() && of_file.back().second == range.first_row()) {
      of_file.back().second = end;
    } else {
      of_file.emplace_back(range.first_row(), end);
    }
  }
  const Result<FilesBySchema> groups = ReadSchemas(connection, table, paths);
  KRPC_RETURN_IF_ERROR(groups.status());

  std::vector<std::string> selects;
  for (const auto& [schema, alike] : *groups) {
    const Result<std::string> select = SelectColumns(columns, schema, {}, alike.front(), "filename");
    KRPC_RETURN_IF_ERROR(select.status());
    // Neighbours with the same condition share a reader, which keeps the files in order.
    for (size_t next = 0; next < alike.size();) {
      const std::string condition = RowCondition(rows[alike[next]]);
      std::vector<std::string> together;
      while (next < alike.size() && RowCondition(rows[alike[next]]) == condition) together.push_back(alike[next++]);
      const Result<std::string> from = FromParquet(together, schema);
      KRPC_RETURN_IF_ERROR(from.status());
      selects.push_back(*select + *from + (condition.empty() ? "" : " WHERE " + condition));
    }
  }
  return UnionAll(selects);
}

}  // namespace krpc::exec::files
