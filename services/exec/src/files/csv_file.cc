#include "files/csv_file.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <optional>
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

constexpr std::string_view kSniffedDelimiters = ",;\t|";

// A larger file is a program's work, and copying it would slow every query.
constexpr uintmax_t kMostTidiedBytes = uintmax_t{8} << 20;

// As many as a spreadsheet has.
constexpr size_t kMostFields = 16384;

// What DuckDB says, and what its user can do about that here.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kFaults = {{
    {"Invalid unicode",
     "is not UTF-8 text: use OPTIONS (encoding 'latin-1') or (encoding 'utf-16'). A workbook must be saved as CSV, and "
     "a compressed file named .gz or .zst"},
    {"unterminated quote",
     "has a quote that is never closed, or has text after it: mend it, or use OPTIONS (escape '\\') or (quote '')"},
    {"Expected Number of Columns",
     "has too few or too many fields: put quotes around a value that holds the delimiter, or use the option delimiter "
     "or skip"},
    {"Maximum line size", "has a row of over 2 MiB, or a quote that is never closed"},
    {"invalid state", "has line ends of more than one kind: save it with one"},
    {"Error when sniffing", "has line ends of more than one kind, or quotes that do not match: save it again as CSV"},
}};

// Release 0.1 stored no encoding for UTF-16 or UTF-32, and meant 'latin-1' only for files that are not UTF-8.
std::string EncodingOfRelease01(const std::string& start, const CsvOptionsPB& csv) {
  const std::string_view zeros("\0\0", 2);
  if (start.starts_with(zeros) || (start.starts_with("\xff\xfe") && start.ends_with(zeros))) return "UTF-32";
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) return "UTF-16";
  if (start.find('\0') < 2) return start.front() == '\0' ? "UTF-16BE" : "UTF-16LE";
  return csv.encoding().empty() ? "" : "UTF-8";
}

// One way to cut the file into fields, from one of its lines on.
struct Cut {
  size_t line = 0;
  std::string delimiter{};
  // The reader's options.
  std::string dialect{};
  // Without the empty fields at its end, which DuckDB lets any row have.
  std::vector<std::string> first_row{};
  // With those.
  size_t width = 0;
};

class Opener {
 public:
  Opener(Connection& connection, const std::string& path, const catalog::TablePB& table)
      : connection_(connection), path_(path), csv_(table.csv()) {
    if (csv_.of_release_0_1()) csv_.set_escape("\"");
    const Fields folders = csv_.of_release_0_1() ? Fields() : WithFolders({}, table, path, "");
    for (const catalog::ColumnPB& column : table.columns()) {
      if (Find(folders, column.name()) == nullptr) wanted_.push_back(column.name());
    }
  }

  Result<CsvFile> Open(const ScanOptions& options) {
    KRPC_RETURN_IF_ERROR(ChooseSource(options));
    const Result<std::optional<size_t>> first = ReadLines();
    KRPC_RETURN_IF_ERROR(first.status());
    if (!*first) return file_;
    const Result<Cut> cut = FindHeader(**first);
    KRPC_RETURN_IF_ERROR(cut.status());
    Describe(*cut);
    return file_;
  }

 private:
  Status ChooseSource(const ScanOptions& options) {
    static std::atomic<uint64_t> copies = 0;
    const Result<std::string> start = FirstBytes(path_, 4);
    KRPC_RETURN_IF_ERROR(start.status());
    if (*start == "PAR1") return FileError(path_, "it is Parquet, not CSV: a table's files must have one format");
    const std::string stated = csv_.encoding() == "latin-1" ? "WINDOWS-1252" : csv_.encoding();
    const bool is_compressed = path_.ends_with(".gz") || path_.ends_with(".zst");
    if (is_compressed && !stated.empty()) return FileError(path_, "the option encoding is not for compressed files");
    std::error_code error;
    std::string source = path_;
    if (!is_compressed &&
        (csv_.of_release_0_1() || !stated.empty() || std::filesystem::file_size(path_, error) <= kMostTidiedBytes)) {
      source = options.scratch_dir + "/tidy-" + std::to_string(++copies);
      file_.copy = std::shared_ptr<void>(nullptr, [source](void*) { std::remove(source.c_str()); });
      const std::string encoding = csv_.of_release_0_1() ? EncodingOfRelease01(*start, csv_) : stated;
      Status status = WriteTidyCopy(path_, encoding, csv_, source, options.stop);
      if (!status.ok() && encoding == "UTF-8") status = WriteTidyCopy(path_, stated, csv_, source, options.stop);
      KRPC_RETURN_IF_ERROR(status);
    }
    const Result<std::string> pattern = PathPattern(source);
    KRPC_RETURN_IF_ERROR(pattern.status());
    // Not `parallel = false`, with which a quote that is never closed ends the file without a word.
    source_ = QuoteLiteral(*pattern) + ", comment = '', max_line_size = " + std::to_string(kMaxRowBytes) +
              ", buffer_size = " + std::to_string(2 * kMaxRowBytes);
    return Status::OK();
  }

  std::string ReadSql(size_t width, const std::string& options) const {
    std::vector<std::string> columns(width);
    for (size_t i = 0; i < width; ++i) columns[i] = "f" + std::to_string(i) + ": 'VARCHAR'";
    return " FROM read_csv(" + source_ + ", auto_detect = false, hive_partitioning = false, allow_quoted_nulls = " +
           (csv_.of_release_0_1() ? "true" : "false") + ", columns = {" + Join(columns, ", ") + "}, " + options + ")";
  }

  // Gives the first that is neither skipped nor padding.
  Result<std::optional<size_t>> ReadLines() {
    constexpr uint32_t kMostTitles = 100;
    const std::string select =
        R"(SELECT f0, regexp_replace(f0, '"[^"]*"', 'x', 'g'), regexp_matches(f0, '^\s*([[{]\s*$|\[\s*\{)') OR )"
        R"((regexp_matches(f0, '^\s*[[{]') AND json_valid(f0)))";
    const std::string as_lines =
        "header = false, delim = '\x1e', quote = '', escape = '', strict_mode = false, ignore_errors = ";
    const Result<std::vector<TextRow>> rows = connection_.Query(select + ReadSql(1, as_lines + "true") + " LIMIT " +
                                                                std::to_string(csv_.skip_rows() + kMostTitles));
    KRPC_RETURN_IF_ERROR(rows.status());
    std::optional<size_t> first;
    for (const TextRow& row : *rows) {
      const std::string& line = lines_.emplace_back(row[0].value_or(""));
      unquoted_lines_.push_back(row[1].value_or(""));
      // Spreadsheets name the delimiter so.
      if (const size_t at = line.find("sep=");
          lines_.size() == 1 && at < 2 && line.size() > at + 4 &&
          line.find_first_not_of({line[at + 4], '"'}, at + 4) == std::string::npos) {
        csv_.set_delimiter(line.substr(at + 4, 1));
        continue;
      }
      if (first || lines_.size() <= csv_.skip_rows() || line.find_first_not_of(Padding(csv_)) == std::string::npos)
        continue;
      first = lines_.size() - 1;
      if (line.find('\0') != std::string::npos) return Refuse(*first, kFaults[0].second);
      if (row[2] == "true" && csv_.delimiter().empty()) return Refuse(*first, "is JSON, which is not supported");
    }
    if (first) return first;
    // A bad line is left for the reader to refuse, which must not make the file seem empty.
    KRPC_RETURN_IF_ERROR(connection_.Query(select + ReadSql(1, as_lines + "false") + " LIMIT 1").status());
    if (lines_.size() == csv_.skip_rows() + kMostTitles) return FileError(path_, "it starts with too many empty lines");
    // This file may have no title, though the others have.
    return lines_.empty() || csv_.no_header() || wanted_.empty() || Mentioned(0) < wanted_.size()
               ? first
               : std::optional<size_t>(0);
  }

  Result<TextRow> Sniff(const std::string& delimiter, const std::string& more) {
    const Result<std::vector<TextRow>> rows = connection_.Query(
        "SELECT Delimiter, Quote, Escape, len(Columns), SkipRows FROM sniff_csv(" + source_ + ", all_varchar = true" +
        (delimiter.empty() ? "" : ", delim = " + QuoteLiteral(delimiter)) + more + ")");
    KRPC_RETURN_IF_ERROR(rows.status());
    return rows->at(0);
  }

  Result<Cut> CutAt(size_t line, const std::string& delimiter) {
    // The sniffer may not choose what to skip, since it would take the rows before a wider one for titles. Nor may it
    // mind a bad row, since it would then take the whole line for one field. The reader refuses those rows.
    const std::string from_line = ", ignore_errors = true, skip = " + std::to_string(line);
    const Result<TextRow> sniffed = Sniff(delimiter, from_line + (csv_.no_quotes() ? ", quote = ''" : ""));
    KRPC_RETURN_IF_ERROR(sniffed.status());
    const TextRow& found = *sniffed;
    Cut cut = {.line = line, .delimiter = *found[0]};
    // A sample with no quotes says nothing of later rows, and only between tabs are stray quotes usual.
    const bool has_tabs = cut.delimiter == "\t";
    const bool has_strays = found[1] != "\"" && (has_tabs || lines_[line].find('"') != std::string::npos) &&
                            !Sniff(cut.delimiter, from_line + R"(, quote = '"')").ok();
    if (has_strays && !has_tabs && !csv_.no_quotes()) return FileError(path_, "it " + std::string(kFaults[1].second));
    const std::string escape = csv_.escape().empty() && found[1] == "\"" && found[2] == "\\" ? "\\" : csv_.escape();
    cut.dialect =
        "delim = " + QuoteLiteral(cut.delimiter) +
        (has_strays || csv_.no_quotes() ? ", quote = '', escape = ''"
                                        : R"(, quote = '"', escape = )" + QuoteLiteral(escape.empty() ? "\"" : escape));

    // The sniffer changes names that are empty or repeated, so the row is read. So are the lines above it: if one had a
    // stray quote, DuckDB would skip megabytes of rows with it.
    size_t most = std::stoul(*found[3]);
    for (const std::string& text : lines_)
      most = std::max<size_t>(most, std::ranges::count(text, cut.delimiter[0]) + 2);
    const auto above =
        std::count_if(lines_.begin(), lines_.begin() + line, [](const auto& text) { return !text.empty(); });
    const Result<std::vector<TextRow>> rows = connection_.Query(
        "SELECT *" +
        ReadSql(std::min(most, kMostFields), cut.dialect + ", header = false, null_padding = true, parallel = false") +
        " LIMIT 1 OFFSET " + std::to_string(above));
    KRPC_RETURN_IF_ERROR(rows.status());
    if (rows->empty()) return Refuse(line, kFaults[1].second);
    for (const auto& text : rows->front()) cut.first_row.push_back(text.value_or(""));
    // A blank in quotes is a field all the same.
    for (size_t i = cut.first_row.size(); i > 1 && !rows->front()[i - 1]; --i) cut.first_row.pop_back();
    cut.width = std::max<size_t>(cut.first_row.size(), std::ranges::count(unquoted_lines_[line], cut.delimiter[0]) + 1);
    return cut;
  }

  // The sniffer goes by the number of fields, so it takes the commas of 1,5;2,5 for delimiters.
  Result<Cut> OnlyCutAt(size_t line) {
    Result<Cut> cut = CutAt(line, csv_.delimiter());
    if (!csv_.delimiter().empty()) return cut;
    for (const char rival : kSniffedDelimiters) {
      if ((cut.ok() && rival == cut->delimiter[0]) || unquoted_lines_[line].find(rival) == std::string::npos) continue;
      const Result<Cut> other = CutAt(line, {rival});
      const bool fits = cut.ok() && Fits(*cut);
      if (fits && other.ok() && Fits(*other)) {
        return FileError(path_, "it can be cut into columns in two ways: use OPTIONS (delimiter '" + cut->delimiter +
                                    "') or (delimiter '" + other->delimiter + "')");
      }
      if (!fits && ((other.ok() && Fits(*other)) || (cut.ok() && cut->width == 1))) cut = other;
    }
    // With one column, the sniffer can only have found a character that is in the values.
    const bool is_single = csv_.no_header() && !wanted_.empty() ? wanted_.size() == 1 : cut.ok() && cut->width == 1;
    return is_single ? CutAt(line, csv_.decimal_comma() ? ";" : ",") : cut;
  }

  // That is `first`, unless a later line names more of the table's columns.
  Result<Cut> FindHeader(size_t first) {
    Result<Cut> usual = OnlyCutAt(first);
    const size_t named = usual.ok() ? CountNamed(*usual) : 0;
    if (csv_.no_header() && named == wanted_.size() && named > 1) {
      return Refuse(first, "is a header, but the table has the option header false");
    }
    if (usual.ok() && wanted_.empty() && !csv_.no_header() && !csv_.header_stated())
      KRPC_RETURN_IF_ERROR(CheckIsNoTitle(*usual));
    if (csv_.no_header() || named == wanted_.size()) return usual;
    const size_t enough = named > 0 ? wanted_.size() : wanted_.size() / 2 + 1;
    for (size_t line = 0; line < lines_.size(); ++line) {
      if (line == first || Mentioned(line) < enough) continue;
      Result<Cut> cut = OnlyCutAt(line);
      if (!cut.ok() && named == 0 && usual.ok()) usual = cut;
      if (!cut.ok() || CountNamed(*cut) < enough) continue;
      for (size_t title = first; title < line; ++title) {
        if (Filled(title, cut->delimiter) < cut->first_row.size() - std::ranges::count(cut->first_row, "")) continue;
        return Refuse(line, "is the header, but rows may come before it: if they are not rows, use OPTIONS (skip " +
                                std::to_string(line) + ")");
      }
      return cut;
    }
    if (!usual.ok() || named > 0) return usual;
    return Refuse(first,
                  "should be a header that names " + ShownList(wanted_) + ", but it is " + Shown(lines_[first]) +
                      ". Use the option delimiter or skip, or OPTIONS (header false) to take columns by position");
  }

  Status CheckIsNoTitle(const Cut& cut) {
    const auto has_digit = [&](size_t line) { return lines_[line].find_first_of("0123456789") != std::string::npos; };
    size_t header = cut.line + 2;
    // One that is as wide as the header shows by an empty line, then only words, and then values.
    if (header + 1 >= lines_.size() || !lines_[header - 1].empty() || lines_[header].empty() || has_digit(header) ||
        !has_digit(header + 1)) {
      if (cut.width > 1) return Status::OK();
      const Result<TextRow> sniffed = Sniff(csv_.decimal_comma() ? cut.delimiter : csv_.delimiter(), "");
      header = sniffed.ok() ? std::stoul(*(*sniffed)[4]) : 0;
    }
    if (header <= cut.line) return Status::OK();
    return Refuse(cut.line, "may be a title: use OPTIONS (skip " + std::to_string(header) + ") or (header true)");
  }

  // No fewer than it can name as a header.
  size_t Mentioned(size_t line) const {
    std::string key = NameKey(lines_[line]);
    // A name may have line breaks.
    while (std::ranges::count(key, '"') % 2 == 1 && ++line < lines_.size()) key += " " + NameKey(lines_[line]);
    return std::ranges::count_if(wanted_, [&](const std::string& name) {
      return name.starts_with("column") || key.find(NameKey(name)) != std::string::npos;
    });
  }

  size_t Filled(size_t line, const std::string& delimiter) const {
    const std::string& text = unquoted_lines_[line];
    size_t count = 0;
    for (size_t at = 0; (at = text.find_first_not_of(delimiter + " ", at)) != std::string::npos; ++count) {
      at = text.find(delimiter, at);
    }
    return count;
  }

  static Fields HeaderOf(const Cut& cut) {
    Fields fields;
    for (const auto& text : cut.first_row) {
      fields.push_back({.name = ColumnName(text), .value = "f" + std::to_string(fields.size())});
    }
    for (size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].name.empty()) fields[i] = {"column" + std::to_string(i + 1), fields[i].value, "VARCHAR", true};
    }
    return fields;
  }

  size_t CountNamed(const Cut& cut) const {
    const Fields header = HeaderOf(cut);
    return std::ranges::count_if(wanted_, [&](const std::string& name) { return Find(header, name) != nullptr; });
  }

  bool Fits(const Cut& cut) {
    if (!csv_.no_header() && !wanted_.empty()) return cut.width > 1 && CountNamed(cut) == wanted_.size();
    const size_t width = wanted_.empty() ? cut.first_row.size() : wanted_.size();
    return width > 1 && cut.first_row.size() <= width && cut.width >= width &&
           Sniff(cut.delimiter, ", skip = " + std::to_string(cut.line)).ok();
  }

  void Describe(const Cut& cut) {
    Fields& fields = file_.fields = HeaderOf(cut);
    if (csv_.no_header()) {
      fields.resize(wanted_.empty() ? cut.width : wanted_.size());
      for (size_t i = 0; i < fields.size(); ++i) {
        const std::string name = wanted_.empty() ? "column" + std::to_string(i + 1) : wanted_[i];
        fields[i] = {name, "f" + std::to_string(i), "VARCHAR", true};
      }
    }
    // A space after each delimiter of the header is part of the delimiter.
    const bool has_header = !csv_.no_header() && fields.size() > 1;
    bool is_spaced = has_header;
    for (size_t i = 0; is_spaced && i < fields.size(); ++i) is_spaced = cut.first_row[i].starts_with(' ') == (i > 0);
    std::vector<std::string> filled;
    std::vector<std::string> as_header;
    for (size_t i = 0; i < fields.size(); ++i) {
      std::string& value = fields[i].value;
      filled.push_back(value + " = '' OR trim(" + value + ", ' \t\x1a') <> ''");
      if (has_header && !fields[i].is_unnamed) as_header.push_back(value + " = " + QuoteLiteral(cut.first_row[i]));
      if (is_spaced && i > 0) value = "nullif(regexp_replace(" + value + ", '^ ', ''), '')";
    }
    const std::string repeated =
        FileError(path_, "a row repeats the header: remove it, or keep the parts as files of one folder").message();
    const std::string read = ReadSql(fields.size(), cut.dialect + ", skip = " + std::to_string(cut.line) +
                                                        ", header = " + (csv_.no_header() ? "false" : "true"));
    file_.from = read + " WHERE CASE WHEN " + (as_header.size() > 1 ? Join(as_header, " AND ") : "false") +
                 " THEN error(" + QuoteLiteral(repeated) + ") WHEN f0 >= '!' THEN true ELSE " + Join(filled, " OR ") +
                 " END";
    file_.quick_from = read + " WHERE CASE WHEN f0 >= '!'" +
                       (has_header ? " AND f0 <> " + QuoteLiteral(cut.first_row[0]) : "") +
                       " THEN true ELSE error('') END";
    file_.delimiter = cut.delimiter;
    file_.line = cut.line + 1;
  }

  Status Refuse(size_t line, std::string_view cause) const {
    return FileError(path_, "line " + std::to_string(line + 1) + " " + std::string(cause));
  }

  Connection& connection_;
  const std::string& path_;
  CsvOptionsPB csv_;
  // The columns that no folder gives.
  std::vector<std::string> wanted_;
  // The arguments that the sniffer and the reader share.
  std::string source_;
  // The first few, as they are and with what is in quotes cut to a letter.
  std::vector<std::string> lines_;
  std::vector<std::string> unquoted_lines_;
  CsvFile file_;
};

}  // namespace

Result<CsvFile> OpenCsv(Connection& connection, const std::string& path, const catalog::TablePB& table,
                        const ScanOptions& options) {
  Result<CsvFile> file = Opener(connection, path, table).Open(options);
  return file.ok() ? file : ExplainCsvFailure(path, file.status());
}

Status ExplainCsvFailure(const std::string& path, const Status& failure) {
  const Status ours = ExplainScanFailure(failure);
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
