#include "files/csv_infer.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <set>
#include <system_error>

#include "files/csv_layout.h"
#include "files/csv_records.h"
#include "files/csv_scan.h"
#include "files/csv_types.h"
#include "files/words.h"

namespace krpc::exec::files {
namespace {

constexpr uint64_t kSampledBytes = uint64_t{64} << 20;
constexpr size_t kSampledFiles = 1000;
constexpr size_t kSampledValues = 1'000'000;
constexpr size_t kMostColumns = 2000;

Status NameColumns(const CsvLayout& layout, catalog::TablePB* table) {
  const std::string& path = layout.source.path;
  if (layout.names.size() > kMostColumns) {
    return FileError(path, "it has over " + std::to_string(kMostColumns) + " columns: list those that you need");
  }
  std::set<std::string> keys;
  for (size_t i = 0; i < layout.names.size(); ++i) {
    const std::string name = layout.NameOf(i);
    if (LooksLikeValue(name) && !table->csv().header_stated()) {
      return FileError(path, "line " + std::to_string(layout.skipped_lines) + " has the value " + Shown(name) +
                                 ", so it may not be a header: use OPTIONS (header false), (header true) or the "
                                 "option skip, or list the table's columns");
    }
    if (!keys.insert(NameKey(name)).second) {
      return FileError(path, "two columns are named " + Shown(name) +
                                 ": rename one, or list the table's columns and use OPTIONS (header false, skip " +
                                 std::to_string(layout.skipped_lines) + ")");
    }
    table->add_columns()->set_name(name);
  }
  return Status::OK();
}

Result<CsvLayout> FirstLayout(const std::vector<std::string>& paths, const catalog::TablePB& table,
                              const std::stop_token& stop) {
  for (const std::string& path : paths) {
    Result<CsvLayout> layout = FindLayout(path, table, stop);
    if (!layout.ok() || !layout->names.empty()) return layout;
  }
  if (!table.columns().empty()) return CsvLayout{};
  return FileError(paths.front(), table.csv().skip_rows() > 0
                                      ? "nothing follows the lines that the option skip leaves out"
                                      : "it is empty: list the table's columns");
}

// So that no file's column is left out unasked.
Status CheckNoOtherColumns(const CsvLayout& layout, const CsvLayout& first) {
  std::set<std::string> known;
  for (const std::string& name : first.names) known.insert(NameKey(name));
  for (const std::string& name : layout.names) {
    if (IsBlank(name) || known.contains(NameKey(name))) continue;
    return FileError(layout.source.path, "column " + Shown(name) + " is not in file " + Shown(first.source.path) +
                                             ": list the table's columns");
  }
  return Status::OK();
}

// Margins and trailing delimiters make columns with no name and no value.
void DropMargins(const CsvLayout& layout, const std::vector<bool>& has_values, catalog::TablePB* table) {
  for (int i = table->columns_size() - 1; i >= 0 && table->columns_size() > 1; --i) {
    if (IsBlank(layout.names[i]) && !has_values[i]) {
      table->mutable_columns()->DeleteSubrange(i, 1);
    } else if (table->csv().no_header()) {
      return;
    }
  }
}

}  // namespace

Status InferCsv(Connection& connection, const std::vector<std::string>& paths, const ScanOptions& options,
                catalog::TablePB* table) {
  const bool listed = !table->columns().empty();
  const Result<CsvLayout> first = FirstLayout(paths, *table, options.stop);
  KRPC_RETURN_IF_ERROR(first.status());
  if (!listed) KRPC_RETURN_IF_ERROR(NameColumns(*first, table));

  std::vector<std::string> sampled;
  uint64_t bytes = 0;
  for (const std::string& path : paths) {
    const Result<CsvLayout> layout = FindLayout(path, *table, options.stop);
    KRPC_RETURN_IF_ERROR(layout.status());
    if (!listed) KRPC_RETURN_IF_ERROR(CheckNoOtherColumns(*layout, *first));
    if (bytes >= kSampledBytes || sampled.size() >= kSampledFiles) continue;
    std::error_code error;
    bytes += std::filesystem::file_size(path, error);
    sampled.push_back(path);
  }
  const Result<std::string> text = CsvTextSql(*table, sampled, options);
  KRPC_RETURN_IF_ERROR(text.status());
  const size_t count = table->columns_size();
  const std::string sample = "SELECT * FROM (" + *text + ") LIMIT " + std::to_string(kSampledValues / count);

  const Result<std::vector<bool>> has_values = InferCsvTypes(connection, sample, first->delimiter, table);
  KRPC_RETURN_IF_ERROR(has_values.status());
  if (!listed) {
    DropMargins(*first, *has_values, table);
    return Status::OK();
  }
  std::vector<size_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return connection.Query("SELECT count(COLUMNS(*)) FROM (" + CsvValuesSql(*table, all, sample) + ")").status();
}

}  // namespace krpc::exec::files
