#include "files/csv_file.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <string_view>
#include <system_error>
#include <utility>

#include "duck/quote.h"
#include "files/paths.h"
#include "files/tidy_copy.h"
#include "files/words.h"

namespace krpc::exec::files {
namespace {

using catalog::CsvOptionsPB;

// A larger file is a program's work, and copying it would slow every query.
constexpr uintmax_t kMostTidiedBytes = uintmax_t{8} << 20;

// What DuckDB says, and what its user can do about that here.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kFaults = {{
    {"Invalid unicode",
     "is not UTF-8 text: use OPTIONS (encoding 'latin-1') or (encoding 'utf-16'). A workbook must be saved as CSV, and "
     "a compressed file be gzip"},
    {"unterminated quote",
     "has a quote that is never closed, or has text after it: mend it, or use OPTIONS (escape '\\') or (quote ''), or "
     "skip a title"},
    {"Expected Number of Columns",
     "has too few or too many fields: put quotes around a value that holds the delimiter, or use the option delimiter, "
     "or skip for a title"},
    {"Maximum line size", "has a row of over 2 MiB, or a quote that is never closed"},
    {"invalid state", "has line ends of more than one kind: save it with one"},
    {"Error when sniffing", "has line ends of more than one kind, or quotes that do not match: save it again as CSV"},
}};

// Gives the arguments that the sniffer and the reader share.
Result<std::string> OpenSource(const std::string& path, const catalog::TablePB& table, const ScanOptions& options,
                               CsvOptionsPB& csv, CsvFile& file) {
  static std::atomic<uint64_t> copies = 0;
  InputFile input = {path};
  Result<std::string> start = input.Read(256);
  KRPC_RETURN_IF_ERROR(start.status());
  if (start->starts_with("PAR1\x15")) return FileError(path, "it is Parquet, but the table is stored as CSV");
  if (start->starts_with("\x28\xb5\x2f\xfd") || path.ends_with(".zst"))
    return FileError(path, "it is compressed with Zstandard: use gzip");
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  // zlib takes a file that is too short to be known as gzip for plain text.
  if (path.ends_with(".gz") && bytes < 2) return FileError(path, "it is compressed, and is cut short");
  const std::string_view mark = std::string_view(*start).substr(0, 4);
  if (mark.starts_with("\xff\xfe") || mark.starts_with("\xfe\xff") || mark == std::string_view("\0\0\xfe\xff", 4)) {
    csv.set_encoding(std::ranges::count(mark, '\0') < 2 ? "UTF-16" : "UTF-32");
  } else if (mark.starts_with("\xef\xbb\xbf") && !csv.of_release_0_1()) {
    csv.clear_encoding();
  } else if (mark.find('\0') < 2 && csv.of_release_0_1()) {
    csv.set_encoding(mark.front() == '\0' ? "UTF-16BE" : "UTF-16LE");
  }
  if (mark.find('\0') < 2 && csv.encoding().empty()) return FileError(path, "it " + std::string(kFaults[0].second));
  std::erase_if(*start, [](unsigned char byte) { return byte <= ' ' || byte > '~'; });
  const bool is_json = start->find_first_of("[{") == 0 && start->find_first_of("[{\"", 1) == 1;
  if (is_json && csv.delimiter().empty()) return FileError(path, "it is JSON, which is not supported");
  file.starts_with_mark = start->find_first_of(";|") == 0;

  std::string source = path;
  const bool is_gzip = gzdirect(input.file.get()) == 0;
  if (is_gzip || csv.of_release_0_1() || !csv.encoding().empty() || csv.skip_rows() > 0 || bytes <= kMostTidiedBytes) {
    source = options.scratch_dir + "/tidy-" + std::to_string(++copies);
    file.copy = std::shared_ptr<void>(nullptr, [source](void*) { std::remove(source.c_str()); });
    KRPC_RETURN_IF_ERROR(WriteTidyCopy(path, source, table, options.stop, &csv));
  }
  const Result<std::string> pattern = PathList({source});
  KRPC_RETURN_IF_ERROR(pattern.status());
  return *pattern + "[1], compression = 'none', comment = '', max_line_size = " + std::to_string(kMaxRowBytes) +
         ", buffer_size = " + std::to_string(2 * kMaxRowBytes);
}

std::string FieldName(size_t position) { return "f" + std::to_string(position); }

std::string ColumnsSql(size_t width) {
  std::vector<std::string> columns(width);
  for (size_t i = 0; i < width; ++i) columns[i] = FieldName(i) + ": 'VARCHAR'";
  return ", columns = {" + Join(columns, ", ") + "}";
}

struct Dialect {
  std::string delimiter{};
  size_t width = 0;
  // The reader's options.
  std::string sql{};
};

// The sniffer's own freedom would lose values: it takes the rows before a wider one for titles, apostrophes for quotes,
// and a whole line for one field if one row is bad. So it is asked for the delimiter, and then for the quoting.
Result<Dialect> Sniff(Connection& connection, const std::string& source, const CsvOptionsPB& csv, size_t width) {
  const auto sniff = [&](const std::string& delimiter, const std::string& more) {
    return connection.Query("SELECT Delimiter, Quote, Escape, len(Columns) FROM sniff_csv(" + source +
                            ", all_varchar = true, force_match = false" +
                            (delimiter.empty() ? "" : ", delim = " + QuoteLiteral(delimiter)) + more + ")");
  };
  Result<std::vector<TextRow>> loose = sniff(csv.delimiter(), width > 1 ? ColumnsSql(width) : "");
  const bool is_sure = loose.ok() && loose->at(0)[3] != "1" && loose->at(0)[1] != "'";
  // A failure tells of the file, unless it is for want of memory.
  if (!is_sure && !IsOutOfMemory(loose.status())) loose = sniff(csv.delimiter(), ", ignore_errors = true");
  KRPC_RETURN_IF_ERROR(loose.status());
  const TextRow& found = loose->at(0);
  Dialect dialect = {.delimiter = *found[0], .width = std::stoul(*found[3])};
  if (csv.decimal_comma() && csv.delimiter().empty() && found[0] == "," && found[1] != "\"") dialect.delimiter = ";";
  const Result<std::vector<TextRow>> quoted =
      is_sure && found[1] == "\"" ? loose : sniff(dialect.delimiter, R"(, quote = '"')");
  if (IsOutOfMemory(quoted.status())) return quoted.status();
  std::string escape = csv.escape();
  if (escape.empty()) escape = (quoted.ok() ? quoted->at(0) : found)[2] == "\\" ? "\\" : "\"";
  // Only between tabs are stray quotes usual.
  const bool is_unquoted = csv.no_quotes() || (!quoted.ok() && dialect.delimiter == "\t" && csv.escape().empty());
  dialect.sql = ", auto_detect = false, hive_partitioning = false, delim = " + QuoteLiteral(dialect.delimiter) +
                (is_unquoted ? ", quote = '', escape = ''" : R"(, quote = '"', escape = )" + QuoteLiteral(escape)) +
                ", allow_quoted_nulls = " + (csv.of_release_0_1() ? "true" : "false");
  // Only the parallel reader notices a quote that is never closed, and the header is read without it.
  const std::string check = "FROM read_csv(" + source + dialect.sql + ColumnsSql(dialect.width) + ") LIMIT 1";
  if (!quoted.ok()) KRPC_RETURN_IF_ERROR(connection.Query(check).status());
  return dialect;
}

// `header` is empty if the file has none.
void AddClauses(const std::string& path, const std::string& read, const TextRow& header, CsvFile& file) {
  // A space after each delimiter of the header is part of the delimiter.
  bool is_spaced = header.size() > 1;
  for (size_t i = 0; i < header.size(); ++i) is_spaced &= header[i].value_or("").starts_with(' ') == (i > 0);
  std::vector<std::string> filled;
  std::vector<std::string> spaces;
  std::vector<std::string> as_header;
  for (size_t i = 0; i < file.fields.size(); ++i) {
    std::string& value = file.fields[i].value;
    filled.push_back((value + " = '' OR trim(").append(value) + ", ' \t\x1a') <> ''");
    spaces.push_back(value + " <> '\x1a'");
    if (header.size() > 1 && header[i]) as_header.push_back(value + " = " + QuoteLiteral(*header[i]));
    if (is_spaced && i > 0) value.insert(0, "nullif(regexp_replace(") += ", '^ ', ''), '')";
  }
  if (as_header.size() < 2) as_header = {"false"};
  const std::string repeated =
      FileError(path, "a row repeats the header: remove it, or keep the parts as files of one folder").message();
  // The reader does not say whether spaces were quoted. In a tidied copy they must have been.
  const std::string blank = FileError(path, "a row has only spaces: remove it, or split or gzip the file").message();
  file.from = read + " WHERE CASE WHEN " + Join(as_header, " AND ") + " THEN error(" + QuoteLiteral(repeated) +
              ") WHEN f0 >= '!' OR " + Join(filled, " OR ") + " THEN true WHEN " + Join(spaces, " OR ") +
              (file.copy.use_count() > 0 ? " THEN true END" : " THEN error(" + QuoteLiteral(blank) + ") END");
  file.quick_from = read + " WHERE CASE WHEN f0 >= '!' AND NOT " + as_header.front() + " THEN true ELSE error('') END";
}

Result<CsvFile> Open(Connection& connection, const std::string& path, const catalog::TablePB& table,
                     const ScanOptions& options) {
  CsvFile file;
  CsvOptionsPB csv = table.csv();
  const Result<std::string> source = OpenSource(path, table, options, csv, file);
  KRPC_RETURN_IF_ERROR(source.status());
  const Fields folders = csv.of_release_0_1() ? Fields() : WithFolders({}, table, path, "");
  std::vector<std::string> names;
  for (const catalog::ColumnPB& column : table.columns()) {
    if (Find(folders, column.name()) == nullptr) names.push_back(column.name());
  }
  const std::string from_start = *source + ", skip = " + std::to_string(csv.skip_rows());
  const Result<Dialect> dialect = Sniff(connection, from_start, csv, csv.no_header() ? names.size() : 0);
  KRPC_RETURN_IF_ERROR(dialect.status());
  const std::string read = " FROM read_csv(" + from_start + dialect->sql;
  // The sniffer changes names that are empty or repeated, so the first row is read.
  Result<std::vector<TextRow>> rows =
      connection.Query(read + ColumnsSql(dialect->width) + ", null_padding = true, parallel = false) LIMIT 1");
  if (!rows.ok() || rows->empty()) return rows.ok() ? Result<CsvFile>(file) : rows.status();
  TextRow first = rows->front();
  // DuckDB lets any row end in more empty fields.
  while (first.size() > 1 && !first.back()) first.pop_back();
  for (const auto& text : first) {
    const std::string name = ColumnName(text.value_or(""));
    file.fields.push_back({name.empty() ? "column" + std::to_string(file.fields.size() + 1) : name,
                           FieldName(file.fields.size()), "VARCHAR", name.empty()});
  }
  const size_t named =
      std::ranges::count_if(names, [&](const auto& name) { return Find(file.fields, name) != nullptr; });
  const std::string line = "line " + std::to_string(file.line = csv.skip_rows() + 1);
  const bool has_lost_row = csv.no_header() && file.starts_with_mark && csv.skip_rows() > table.csv().skip_rows();
  if (has_lost_row && dialect->width == 1 && csv.delimiter().empty() && !csv.of_release_0_1()) {
    return FileError(path, "its first line may be a value or an empty row: use the option delimiter");
  }
  // With no names to go by, either of these could be misread without a word.
  if (names.empty() && csv.delimiter().empty() && !csv.decimal_comma()) {
    const auto has_semicolon = [](const auto& text) { return text.value_or("").find(';') != std::string::npos; };
    if (dialect->delimiter == "," && std::ranges::any_of(first, has_semicolon)) {
      return FileError(path, "it can be cut into columns in two ways: use OPTIONS (delimiter ',') or (delimiter ';')");
    }
    const std::string titled = "FROM sniff_csv(" + *source + ") WHERE SkipRows > " + std::to_string(csv.skip_rows());
    if (dialect->width == 1) rows = connection.Query(titled);
    if (dialect->width == 1 && rows.ok() && !rows->empty()) {
      return FileError(path, line + " may be a title: use the option skip or, for a file of one column, delimiter");
    }
  }
  if (csv.no_header()) {
    if (named > 1 && named == names.size()) return FileError(path, line + " is a header, despite header false");
    file.fields.clear();
    for (size_t i = 0; i < (names.empty() ? dialect->width : names.size()); ++i) {
      file.fields.push_back(
          {names.empty() ? "column" + std::to_string(i + 1) : names[i], FieldName(i), "VARCHAR", true});
    }
    first.clear();
  } else if (named == 0 && !names.empty()) {
    return FileError(path,
                     line + " should be a header that names " + Shown(Join(names, ", ")) +
                         ". Use the option skip or delimiter, or OPTIONS (header false) to take columns by position");
  }
  file.delimiter = dialect->delimiter;
  AddClauses(path, read + ColumnsSql(file.fields.size()) + (csv.no_header() ? ")" : ", header = true)"), first, file);
  return file;
}

}  // namespace

Result<CsvFile> OpenCsv(Connection& connection, const std::string& path, const catalog::TablePB& table,
                        const ScanOptions& options) {
  Result<CsvFile> file = Open(connection, path, table, options);
  return file.ok() ? file : ExplainCsvFailure(path, file.status());
}

Status ExplainCsvFailure(const std::string& path, const Status& failure) {
  Status ours = ExplainScanFailure(failure);
  const std::string& text = ours.message();
  if (ours.ok() || ours.IsAborted() || IsOutOfMemory(ours) || text.starts_with("file \"")) return ours;
  constexpr std::string_view kLine = "CSV Error on Line: ";
  const size_t at = text.find(kLine);
  const std::string where =
      at == std::string::npos ? "it "
                              : "line " + text.substr(at + kLine.size(), text.find('\n', at) - at - kLine.size()) + " ";
  for (const auto& [words, cause] : kFaults) {
    if (text.find(words) != std::string::npos) return FileError(path, where + std::string(cause));
  }
  return {ours.code(), FileError(path, text.substr(0, text.find('\n'))).message()};
}

}  // namespace krpc::exec::files
