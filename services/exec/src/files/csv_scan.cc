#include "files/csv_scan.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <functional>
#include <system_error>
#include <utility>

#include "duck/quote.h"
#include "files/csv_layout.h"
#include "files/csv_records.h"
#include "files/paths.h"
#include "files/text_values.h"
#include "files/words.h"

namespace krpc::exec::files {
namespace {

// How DuckDB is to read some files.
struct Dialect {
  char delimiter = ',';
  uint64_t skipped_lines = 0;
  size_t width = 0;
  // The field of each column.
  std::vector<size_t> positions{};

  bool operator==(const Dialect&) const = default;
};

// Gives each row that is not blank, once it is sure which field is which.
class CheckedRows {
 public:
  explicit CheckedRows(const CsvLayout& layout) : layout_(layout), records_(layout.source, layout.delimiter) {}

  // `take` gives whether it wants more.
  Status ForEach(const std::function<bool(const CsvRecord&)>& take) {
    KRPC_RETURN_IF_ERROR(records_.SkipLines(layout_.skipped_lines));
    for (CsvRecord row;;) {
      const Result<bool> found = records_.Next(row);
      if (!found.ok() || !*found) return found.status();
      if (row.Extent() == 0) {
        // DuckDB also skips an empty line, unless there is one column.
        skipped_row_ = skipped_row_ || !row.fields.empty() || layout_.names.size() == 1;
        continue;
      }
      KRPC_RETURN_IF_ERROR(Check(row));
      if (!take(row)) return Status::OK();
    }
  }

  // Whether DuckDB would have read the same so far.
  bool IsTidy() const {
    return records_.strict() && !skipped_row_ && !layout_.spaced && layout_.source.IsUtf8() &&
           first_width_ == layout_.names.size();
  }

 private:
  Status Check(const CsvRecord& row) {
    const std::vector<std::string>& names = layout_.names;
    const size_t width = row.fields.size();
    if (first_width_ == 0) first_width_ = width;
    // A blank field at the end of only some rows may show that a delimiter in a value has shifted the rest.
    const bool fits = width >= names.size() && row.Extent() <= names.size();
    if (!fits || width != first_width_) {
      const size_t expected = fits ? first_width_ : names.size();
      return Refuse(row, "has " + std::to_string(width) + (width == 1 ? " field" : " fields") + ", not " +
                             std::to_string(expected) +
                             (width > expected ? ": put quotes around a value that holds the delimiter"
                                               : ": mend or remove the line") +
                             ", or use the option delimiter or skip");
    }
    std::string_view first = row.fields.front();
    if (first.starts_with("\xef\xbb\xbf")) return Refuse(row, "starts with a byte order mark: were two files joined?");
    if (names.size() > 1 && first == names.front() && std::equal(names.begin(), names.end(), row.fields.begin())) {
      return Refuse(row, "repeats the header: remove it, or keep the parts as files of one folder");
    }
    return Status::OK();
  }

  Status Refuse(const CsvRecord& row, const std::string& cause) const {
    return FileError(layout_.source.path, "line " + std::to_string(row.first_line) + " " + cause);
  }

  const CsvLayout& layout_;
  CsvRecords records_;
  size_t first_width_ = 0;
  bool skipped_row_ = false;
};

// The rows of untidy files. Each has the table's columns in their order, and then its file's number.
class CleanCopy {
 public:
  explicit CleanCopy(std::string folder) : folder_(std::move(folder)) {}

  Status Add(const CsvLayout& layout, const std::vector<size_t>& positions) {
    if (originals_.empty()) KRPC_RETURN_IF_ERROR(Create());
    originals_.push_back(layout.source.path);
    const std::string ending = std::to_string(originals_.size()) + "\n";
    std::string line;
    KRPC_RETURN_IF_ERROR(CheckedRows(layout).ForEach([&](const CsvRecord& row) {
      line.clear();
      for (const size_t position : positions) {
        std::string_view field = row.fields[position];
        if (layout.spaced && position > 0 && field.starts_with(' ')) field.remove_prefix(1);
        line += '"';
        for (const char character : field) line.append(character == '"' ? 2 : 1, character);
        line += "\",";
      }
      return (file_ << line << ending).good();
    }));
    return file_.flush() ? Status::OK() : WriteError(errno);
  }

  const std::string& path() const { return path_; }
  const std::vector<std::string>& originals() const { return originals_; }

 private:
  Status Create() {
    static std::atomic<uint64_t> copies = 0;
    if (folder_.empty()) return Status::IllegalState("there is no folder for a clean copy of a CSV file");
    path_ = folder_ + "/clean-" + std::to_string(++copies) + ".csv";
    std::error_code error;
    std::filesystem::create_directory(folder_, error);
    file_.open(path_, std::ios::binary);
    // DuckDB takes the first line break for the file's kind, even one in quotes.
    return file_ << "rows\n" ? Status::OK() : WriteError(errno);
  }

  Status WriteError(int error_number) const {
    return Status::IOError("cannot write " + Shown(path_) + ": " + std::generic_category().message(error_number));
  }

  const std::string folder_;
  std::string path_;
  std::ofstream file_;
  std::vector<std::string> originals_;
};

std::string Field(size_t position) { return "f" + std::to_string(position); }

// DuckDB is left to find each file's line ends: told that they are CRLF, it skips every row with the header.
Result<std::string> ReadCsvSql(const std::vector<std::string>& paths, const Dialect& dialect, const std::string& path) {
  // Doubling its quotes can double a row.
  constexpr size_t kLongestLine = 3 * kMaxCsvRecordBytes;
  const Result<std::string> list = PathList(paths);
  KRPC_RETURN_IF_ERROR(list.status());
  std::vector<std::string> fields;
  fields.reserve(dialect.width);
  for (size_t i = 0; i < dialect.width; ++i) fields.push_back(Field(i) + ": 'VARCHAR'");
  std::string select = "SELECT " + path + " AS path";
  for (size_t i = 0; i < dialect.positions.size(); ++i) {
    select += ", " + Field(dialect.positions[i]) + " AS " + TextColumn(i);
  }
  return select + " FROM read_csv(" + *list + ", columns = {" + Join(fields, ", ") +
         "}, delim = " + QuoteLiteral({&dialect.delimiter, 1}) + ", skip = " + std::to_string(dialect.skipped_lines) +
         ", max_line_size = " + std::to_string(kLongestLine) +
         ", buffer_size = " + std::to_string(kLongestLine + kMaxCsvRecordBytes) +
         ", quote = '\"', escape = '\"', header = false, auto_detect = false, strict_mode = true, parallel = false"
         ", compression = 'none', hive_partitioning = false)";
}

std::string AdviceFor(const catalog::ColumnTypePB& type) {
  switch (type.kind()) {
    case catalog::ColumnTypePB::BOOLEAN:
      return "declare another type, or use the option null";
    case catalog::ColumnTypePB::DATE:
    case catalog::ColumnTypePB::TIMESTAMP:
      return "declare another type, or use the option date_format (as in '%d/%m/%Y') or null";
    default:
      return "declare another type, or use the option decimal, thousands or null";
  }
}

}  // namespace

std::string TextColumn(size_t position) { return "t" + std::to_string(position); }

Result<std::string> CsvTextSql(const catalog::TablePB& table, const std::vector<std::string>& paths,
                               const ScanOptions& options) {
  std::vector<std::pair<Dialect, std::vector<std::string>>> tidy;
  CleanCopy copy(options.scratch_dir);
  for (const std::string& path : paths) {
    const Result<CsvLayout> layout = FindLayout(path, table, options.stop);
    KRPC_RETURN_IF_ERROR(layout.status());
    if (layout->names.empty()) continue;
    const std::vector<size_t> positions = FieldPositions(*layout, table);
    CheckedRows rows(*layout);
    bool has_rows = false;
    KRPC_RETURN_IF_ERROR(rows.ForEach([&](const CsvRecord&) {
      has_rows = true;
      return rows.IsTidy();
    }));
    if (!has_rows) continue;
    if (!rows.IsTidy()) {
      KRPC_RETURN_IF_ERROR(copy.Add(*layout, positions));
      continue;
    }
    Dialect dialect{layout->delimiter, layout->skipped_lines, layout->names.size(), positions};
    auto alike = std::find_if(tidy.begin(), tidy.end(), [&](const auto& group) { return group.first == dialect; });
    if (alike == tidy.end()) alike = tidy.insert(alike, {dialect, {}});
    alike->second.push_back(path);
  }

  std::vector<std::string> selects;
  for (const auto& [dialect, alike] : tidy) {
    const Result<std::string> select = ReadCsvSql(alike, dialect, "filename");
    KRPC_RETURN_IF_ERROR(select.status());
    selects.push_back(*select);
  }
  const size_t count = table.columns_size();
  if (!copy.originals().empty()) {
    Dialect dialect{.skipped_lines = 1, .width = count + 1};
    for (size_t i = 0; i < count; ++i) dialect.positions.push_back(i);
    const std::string original = QuoteList(copy.originals()) + "[" + Cast(Field(count), "INTEGER") + "]";
    const Result<std::string> select = ReadCsvSql({copy.path()}, dialect, original);
    KRPC_RETURN_IF_ERROR(select.status());
    selects.push_back(*select);
  }
  if (!selects.empty()) return UnionAll(selects);
  std::string nothing = "SELECT '' AS path";
  for (size_t i = 0; i < count; ++i) nothing += ", '' AS " + TextColumn(i);
  return nothing + " WHERE false";
}

std::string CsvValuesSql(const catalog::TablePB& table, const std::vector<size_t>& positions, const std::string& text) {
  std::vector<std::string> values;
  for (const size_t position : positions) {
    const catalog::ColumnPB& column = table.columns(position);
    values.push_back(ConvertText(TextColumn(position), "path", column, table.csv(), AdviceFor(column.type())));
  }
  return SelectNumbered(values) + " FROM (" + text + ")";
}

}  // namespace krpc::exec::files
