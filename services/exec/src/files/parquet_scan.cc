#include "files/parquet_scan.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <compare>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "files/parquet_types.h"
#include "files/paths.h"
#include "files/words.h"
#include "schedule/types.h"

namespace krpc::exec::files {
namespace {

constexpr uint64_t kNoEnd = std::numeric_limits<int64_t>::max();

struct StoredColumn {
  std::string name;
  std::string type;

  std::strong_ordering operator<=>(const StoredColumn&) const = default;
};

using StoredColumns = std::vector<StoredColumn>;

// DuckDB casts every file of a list to the types of the first, and rounds as it does. So a list has only one schema.
using FilesBySchema = std::map<StoredColumns, std::vector<std::string>>;

// The rows are the nodes of each file's schema, parents first.
std::map<std::string, StoredColumns> ToSchemas(const std::vector<TextRow>& nodes) {
  std::map<std::string, StoredColumns> schemas;
  int64_t nested_left = 0;
  for (const TextRow& node : nodes) {
    const std::string path = node[0].value_or("");
    const auto [schema, is_root] = schemas.try_emplace(path);
    const int64_t children = std::stoll(node[3].value_or("0"));
    if (is_root) {
      nested_left = 0;
    } else if (nested_left > 0) {
      nested_left += children - 1;
    } else {
      const bool nested = children > 0 || node[4] == "REPEATED" || !node[2];
      schema->second.push_back({node[1].value_or(""), nested ? std::string(kNestedType) : *node[2]});
      nested_left = children;
    }
  }
  return schemas;
}

Result<FilesBySchema> ReadSchemas(Connection& connection, const std::vector<std::string>& paths) {
  constexpr size_t kFilesAtOnce = 64;
  FilesBySchema groups;
  for (size_t first = 0; first < paths.size(); first += kFilesAtOnce) {
    const std::vector some(paths.begin() + first, paths.begin() + std::min(paths.size(), first + kFilesAtOnce));
    for (const std::string& path : some) {
      if (access(path.c_str(), R_OK) != 0) return ReadError(path, errno);
    }
    const Result<std::string> list = PathList(some);
    KRPC_RETURN_IF_ERROR(list.status());
    const Result<std::vector<TextRow>> nodes = connection.Query(
        "SELECT file_name, name, duckdb_type, num_children, repetition_type FROM parquet_schema(" + *list + ")");
    KRPC_RETURN_IF_ERROR(nodes.status());
    std::map<std::string, StoredColumns> schemas = ToSchemas(*nodes);
    for (const std::string& path : some) groups[std::move(schemas[path])].push_back(path);
  }
  return groups;
}

std::string Alias(size_t position) { return "p" + std::to_string(position); }

Result<std::string> SelectStored(const Columns& columns, const StoredColumns& schema, const std::string& path) {
  std::multimap<std::string, size_t> positions;
  std::vector<std::string> names;
  for (const StoredColumn& stored : schema) {
    positions.emplace(NameKey(stored.name), names.size());
    names.push_back(stored.name);
  }
  std::vector<std::string> values;
  for (const catalog::ColumnPB& column : columns) {
    const std::string key = NameKey(column.name());
    if (positions.count(key) != 1) {
      return FileError(path, std::string(positions.contains(key) ? "it has more than one" : "it has no") + " column " +
                                 Shown(column.name()) + ": its columns are " + ShownList(names));
    }
    const size_t position = positions.find(key)->second;
    std::optional<std::string> value = ConvertStored(Alias(position), schema[position].type, column);
    if (!value) {
      return FileError(path, "column " + Shown(column.name()) + " is stored as " + schema[position].type +
                                 ", which cannot be read as " + TypeName(column.type()));
    }
    values.push_back(std::move(*value));
  }
  return SelectNumbered(values);
}

// Renames every column, so that none can hide DuckDB's `filename` and `file_row_number`.
Result<std::string> FromParquet(const std::vector<std::string>& paths, const StoredColumns& schema) {
  const Result<std::string> list = PathList(paths);
  KRPC_RETURN_IF_ERROR(list.status());
  std::vector<std::string> aliases;
  aliases.reserve(schema.size());
  for (size_t i = 0; i < schema.size(); ++i) aliases.push_back(Alias(i));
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

Status InferStoredColumns(const FilesBySchema& groups, const std::string& first_path, catalog::TablePB* table) {
  std::map<std::string, catalog::ColumnPB*> columns;
  for (const auto& [schema, paths] : groups) {
    if (paths.front() != first_path) continue;
    for (const StoredColumn& stored : schema) {
      catalog::ColumnPB* column = columns[NameKey(stored.name)] = table->add_columns();
      column->set_name(ColumnName(stored.name));
    }
  }
  const std::string advice = ": list the table's columns, and leave it out or declare it as STRING";
  for (const auto& [schema, paths] : groups) {
    for (const StoredColumn& stored : schema) {
      const std::string what = "column " + Shown(stored.name);
      const auto column = columns.find(NameKey(stored.name));
      if (column == columns.end()) {
        return FileError(paths.front(), what + " is not in file " + Shown(first_path) + ": list the table's columns");
      }
      const std::optional<catalog::ColumnTypePB> type = TypeFor(stored.type);
      if (!type)
        return FileError(paths.front(), (what + " is a " + stored.type + ", which is not supported").append(advice));
      if (stored.type == kNullType) continue;
      catalog::ColumnPB& so_far = *column->second;
      if (!so_far.has_type() || Holds(*type, so_far.type())) {
        *so_far.mutable_type() = *type;
      } else if (!Holds(so_far.type(), *type)) {
        return FileError(paths.front(), what + " is " + TypeName(*type) + ", but " + TypeName(so_far.type()) +
                                            " in another file: list the table's columns");
      }
    }
  }
  for (catalog::ColumnPB& column : *table->mutable_columns()) {
    if (!column.has_type()) column.mutable_type()->set_kind(catalog::ColumnTypePB::STRING);
  }
  return Status::OK();
}

}  // namespace

Result<std::string> ParquetScanSql(Connection& connection, const Columns& columns, const ScanRangesPB& ranges) {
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
  const Result<FilesBySchema> groups = ReadSchemas(connection, paths);
  KRPC_RETURN_IF_ERROR(groups.status());

  std::vector<std::string> selects;
  for (const auto& [schema, alike] : *groups) {
    const Result<std::string> select = SelectStored(columns, schema, alike.front());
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

Status InferParquet(Connection& connection, const std::vector<std::string>& paths, catalog::TablePB* table) {
  const Result<FilesBySchema> groups = ReadSchemas(connection, paths);
  KRPC_RETURN_IF_ERROR(groups.status());
  if (table->columns().empty()) KRPC_RETURN_IF_ERROR(InferStoredColumns(*groups, paths.front(), table));
  const Columns columns(table->columns().begin(), table->columns().end());
  for (const auto& [schema, alike] : *groups) {
    KRPC_RETURN_IF_ERROR(SelectStored(columns, schema, alike.front()).status());
  }
  return Status::OK();
}

}  // namespace krpc::exec::files
