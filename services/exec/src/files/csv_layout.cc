#include "files/csv_layout.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "files/csv_records.h"
#include "files/words.h"

namespace krpc::exec::files {
namespace {

// The first records that are not blank, as one delimiter cuts them.
struct Head {
  char delimiter = ',';
  std::vector<CsvRecord> records{};
  // What cut it short.
  Status failure{};
};

Head ReadHead(const TextSource& source, char delimiter, uint64_t skip) {
  constexpr size_t kMostRecords = 50;
  Head head{delimiter};
  CsvRecords reader(source, delimiter);
  head.failure = reader.SkipLines(skip);
  for (CsvRecord record; head.failure.ok() && head.records.size() < kMostRecords;) {
    const Result<bool> found = reader.Next(record);
    head.failure = found.status();
    if (!found.ok() || !*found) break;
    if (record.Extent() > 0) head.records.push_back(record);
  }
  return head;
}

// From a first line such as "sep=;", which spreadsheets write.
std::optional<char> StatedDelimiter(const TextSource& source) {
  std::string start;
  if (!TextFile(source).Read(start).ok()) return std::nullopt;
  std::string line = start.substr(0, start.find_first_of("\r\n"));
  std::erase(line, '"');
  if (line.size() < 5 || NameKey(line.substr(0, 4)) != "sep=" || (line[4] & 0x80) != 0) return std::nullopt;
  return line.find_first_not_of(line[4], 4) == std::string::npos ? std::optional(line[4]) : std::nullopt;
}

std::string DelimiterOption(char delimiter) {
  return "delimiter '" + (delimiter == '\t' ? "\\t" : std::string(1, delimiter)) + "'";
}

std::string SkipOption(const CsvRecord& header) { return "skip " + std::to_string(header.first_line - 1); }

CsvLayout WithHeader(const TextSource& source, char delimiter, const CsvRecord& header) {
  CsvLayout layout{source, delimiter, header.last_line, header.fields};
  layout.names.resize(header.Extent());
  layout.spaced = layout.names.size() > 1 && !layout.names.front().starts_with(' ') &&
                  std::all_of(layout.names.begin() + 1, layout.names.end(),
                              [](const std::string& name) { return name.starts_with(' '); });
  return layout;
}

std::multimap<std::string, size_t> PositionsByKey(const CsvLayout& layout) {
  std::multimap<std::string, size_t> positions;
  for (size_t i = 0; i < layout.names.size(); ++i) positions.emplace(NameKey(layout.NameOf(i)), i);
  return positions;
}

std::vector<std::string> ColumnsNotNamedOnce(const CsvLayout& layout, const catalog::TablePB& table) {
  const std::multimap<std::string, size_t> positions = PositionsByKey(layout);
  std::vector<std::string> names;
  for (const catalog::ColumnPB& column : table.columns()) {
    if (positions.count(NameKey(column.name())) != 1) names.push_back(column.name());
  }
  return names;
}

// Whether the records before `position` have too few values to be rows of its table.
bool FollowsOnlyTitles(const Head& head, size_t position) {
  return std::all_of(head.records.begin(), head.records.begin() + position,
                     [&](const CsvRecord& title) { return title.Filled() < head.records[position].Filled(); });
}

// The names leave no doubt about the delimiter, or about where the titles end.
Result<CsvLayout> FindNamedHeader(const TextSource& source, const std::string& delimiters, uint64_t skip,
                                  const catalog::TablePB& table) {
  Status problem;
  std::pair<size_t, size_t> best_match;
  for (const char delimiter : delimiters) {
    const Head head = ReadHead(source, delimiter, skip);
    if (problem.ok() && head.records.empty()) problem = head.failure;
    for (size_t i = 0; i < head.records.size(); ++i) {
      const CsvRecord& record = head.records[i];
      CsvLayout layout = WithHeader(source, delimiter, record);
      const std::vector<std::string> lacking = ColumnsNotNamedOnce(layout, table);
      const std::string line = "line " + std::to_string(record.first_line);
      if (lacking.empty()) {
        if (FollowsOnlyTitles(head, i)) return layout;
        return FileError(source.path, line + " is the header, but rows may come before it: if they are not rows, use " +
                                          "OPTIONS (" + SkipOption(record) + ")");
      }
      const std::pair<size_t, size_t> match(table.columns_size() - lacking.size(), i == 0 ? record.Filled() : 0);
      if (match <= best_match) continue;
      best_match = match;
      problem = FileError(source.path, line + " should be a header that names " + ShownList(lacking) +
                                           " once, but it has " + ShownList(layout.names) +
                                           ". Use OPTIONS (header false) if there is no header, (header false, skip " +
                                           std::to_string(record.last_line) +
                                           ") to take the columns by position, or the option delimiter");
    }
    // The header may lie beyond the fault.
    if (best_match.first == 0 && !head.failure.ok() && delimiters.size() == 1) problem = head.failure;
  }
  KRPC_RETURN_IF_ERROR(problem);
  return CsvLayout{source};
}

// Whether they have `width` fields, and perhaps blank ones after those.
bool AreRows(std::span<const CsvRecord> records, size_t width) {
  return std::all_of(records.begin(), records.end(), [&](const CsvRecord& record) {
    return record.fields.size() >= width && record.Extent() <= width;
  });
}

// The one that `fits`. If none does, the one that cuts the first record most, by which the fault will be reported.
template <typename Fits>
Result<const Head*> ChooseHead(const TextSource& source, const std::vector<Head>& heads, const Fits& fits) {
  const Head* chosen = nullptr;
  for (const Head& head : heads) {
    if (!head.failure.ok() || head.records.empty() || !fits(head)) continue;
    if (chosen != nullptr) {
      return FileError(source.path, "it can be cut into columns in two ways: use OPTIONS (" +
                                        DelimiterOption(chosen->delimiter) + ") or (" +
                                        DelimiterOption(head.delimiter) + ")");
    }
    chosen = &head;
  }
  if (chosen != nullptr) return chosen;
  const auto width = [](const Head& head) { return head.records.empty() ? 0 : head.records.front().fields.size(); };
  chosen =
      &*std::max_element(heads.begin(), heads.end(), [&](const Head& a, const Head& b) { return width(a) < width(b); });
  KRPC_RETURN_IF_ERROR(chosen->failure);
  return chosen;
}

bool IsHeaderAt(const Head& head, size_t position) {
  const CsvRecord& record = head.records[position];
  return record.Filled() > 1 && FollowsOnlyTitles(head, position) &&
         AreRows(std::span(head.records).subspan(position + 1), record.Extent());
}

Status TitleError(const TextSource& source, const CsvRecord& header) {
  return FileError(source.path, "the header seems to be line " + std::to_string(header.first_line) +
                                    ", below a title: use OPTIONS (" + SkipOption(header) +
                                    "), or list the table's columns");
}

// A title may have as many commas as the header. It shows by an empty line, then only words, and then values.
bool StartsWithWideTitle(const std::vector<CsvRecord>& records) {
  return records.size() > 2 && records[1].first_line > records[0].last_line + 1 &&
         records[2].first_line == records[1].last_line + 1 && records[1].Filled() == records[0].Extent() &&
         std::ranges::none_of(records[1].fields, LooksLikeValue) &&
         std::ranges::any_of(records[2].fields, LooksLikeValue);
}

Result<CsvLayout> FindUnknownHeader(const TextSource& source, const std::vector<Head>& heads) {
  const auto fits = [](const Head& head) { return head.failure.ok() && IsHeaderAt(head, 0); };
  if (std::none_of(heads.begin(), heads.end(), [&](const Head& head) { return !head.records.empty() && fits(head); })) {
    const CsvRecord* header = nullptr;
    for (const Head& head : heads) {
      for (size_t i = 1; i + 1 < head.records.size(); ++i) {
        const bool earliest = header == nullptr || head.records[i].first_line < header->first_line;
        if (earliest && IsHeaderAt(head, i) && !std::ranges::all_of(head.records[i].fields, LooksLikeValue))
          header = &head.records[i];
      }
    }
    if (header != nullptr) return TitleError(source, *header);
  }
  const Result<const Head*> head = ChooseHead(source, heads, fits);
  KRPC_RETURN_IF_ERROR(head.status());
  if ((*head)->records.empty()) return CsvLayout{source};
  if (StartsWithWideTitle((*head)->records)) return TitleError(source, (*head)->records[1]);
  return WithHeader(source, (*head)->delimiter, (*head)->records.front());
}

Result<CsvLayout> FindWithoutHeader(const TextSource& source, const std::vector<Head>& heads, uint64_t skip,
                                    const catalog::TablePB& table) {
  const auto width = [&](const Head& head) -> size_t {
    return table.columns().empty() ? head.records.front().fields.size() : table.columns_size();
  };
  const Result<const Head*> chosen = ChooseHead(
      source, heads, [&](const Head& head) { return width(head) > 1 && AreRows(head.records, width(head)); });
  KRPC_RETURN_IF_ERROR(chosen.status());
  const Head& head = **chosen;
  if (head.records.empty()) return CsvLayout{source};
  if (table.columns_size() > 1 &&
      ColumnsNotNamedOnce(WithHeader(source, head.delimiter, head.records.front()), table).empty()) {
    return FileError(source.path, "line " + std::to_string(head.records.front().first_line) +
                                      " is a header, but the table has the option header false");
  }
  return CsvLayout{source, head.delimiter, skip, std::vector<std::string>(width(head))};
}

}  // namespace

bool LooksLikeValue(const std::string& field) {
  return field.find_first_of("0123456789") != std::string::npos &&
         field.find_first_not_of("0123456789+-.,/: ") == std::string::npos;
}

std::string CsvLayout::NameOf(size_t position) const {
  const std::string name = ColumnName(names[position]);
  return name.empty() ? "column" + std::to_string(position + 1) : name;
}

Result<CsvLayout> FindLayout(const std::string& path, const catalog::TablePB& table, const std::stop_token& stop) {
  const catalog::CsvOptionsPB& options = table.csv();
  const Result<TextSource> source = FindEncoding(path, !options.encoding().empty(), stop);
  KRPC_RETURN_IF_ERROR(source.status());
  // The first is taken for a file of one column.
  std::string delimiters = options.decimal_comma() ? ";,\t|" : ",;\t|";
  if (!options.delimiter().empty()) delimiters = options.delimiter().substr(0, 1);
  const std::optional<char> stated = StatedDelimiter(*source);
  if (stated) delimiters = {*stated};
  const uint64_t least_skip = stated ? 1 : 0;
  const uint64_t skip = std::max<uint64_t>(options.skip_rows(), least_skip);

  if (!options.no_header() && !table.columns().empty()) {
    Result<CsvLayout> layout = FindNamedHeader(*source, delimiters, skip, table);
    if (skip == least_skip || (layout.ok() && !layout->names.empty())) return layout;
    // This file may have fewer titles than the others.
    Result<CsvLayout> unskipped = FindNamedHeader(*source, delimiters, least_skip, table);
    return unskipped.ok() || layout.ok() ? unskipped : layout;
  }
  std::vector<Head> heads;
  for (const char delimiter : delimiters) heads.push_back(ReadHead(*source, delimiter, skip));
  return options.no_header() ? FindWithoutHeader(*source, heads, skip, table) : FindUnknownHeader(*source, heads);
}

std::vector<size_t> FieldPositions(const CsvLayout& layout, const catalog::TablePB& table) {
  const std::multimap<std::string, size_t> by_key = PositionsByKey(layout);
  std::vector<size_t> positions;
  for (const catalog::ColumnPB& column : table.columns()) {
    positions.push_back(table.csv().no_header() ? positions.size() : by_key.find(NameKey(column.name()))->second);
  }
  return positions;
}

}  // namespace krpc::exec::files
