#include "files/tidy_copy.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <memory>
#include <string_view>

#include "files/paths.h"
#include "files/words.h"

namespace krpc::exec::files {
namespace {

// The delimiters that a file may have, if this is its first row.
std::string MarksIn(std::string_view line, const catalog::CsvOptionsPB& csv) {
  std::string marks = ",;\t|";
  std::erase_if(marks, [&](char mark) { return line.find(mark) == std::string_view::npos; });
  return !marks.empty() ? marks : csv.decimal_comma() ? ";" : ",";
}

class Tidier {
 public:
  explicit Tidier(catalog::CsvOptionsPB& csv) : csv_(csv) {}

  // Moves the whole lines of `text` to `copy`.
  void TakeLines(std::string& text, bool is_last, std::ostream& copy) {
    std::string_view rest = text;
    if (lines_ == 0 && rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
    while (!rest.empty()) {
      const size_t size = std::ranges::find_if(rest, [](char c) { return c == '\r' || c == '\n'; }) - rest.begin();
      if (!is_last && size + 1 >= rest.size()) break;
      const std::string_view line = rest.substr(0, size);
      const std::string_view end = rest.substr(size, rest.substr(size).starts_with("\r\n") ? 2 : 1);
      // Spreadsheets name the delimiter so.
      const bool names_delimiter = lines_ == 0 && line.size() > 4 && line.starts_with("sep=") &&
                                   line.find_first_not_of(line[4], 4) == std::string_view::npos;
      if (names_delimiter) csv_.set_delimiter(marks_ = line[4]);
      const bool is_padding = std::ranges::all_of(line, [this](char c) { return IsMark(c); });
      if (lines_ == csv_.skip_rows() && (is_padding || names_delimiter)) csv_.set_skip_rows(lines_ + 1);
      // DuckDB takes the first line break for the file's kind, even one in quotes.
      if (line_end_.empty()) line_end_ = end;
      // A title is emptied too, as with a stray quote in one DuckDB skips megabytes of rows.
      if (lines_++ >= csv_.skip_rows() && (is_quoted_ || is_unsure_ || !is_padding)) {
        copy << line;
        if (!csv_.no_quotes()) FollowQuotes(line);
        if (lines_ == csv_.skip_rows() + 1 && !is_quoted_ && csv_.delimiter().empty()) marks_ = MarksIn(line, csv_);
      }
      copy << (is_quoted_ || is_unsure_ ? end : line_end_);
      rest.remove_prefix(size + end.size());
    }
    text.erase(0, text.size() - rest.size());
  }

 private:
  // Ctrl-Z ends the files of some old programs.
  bool IsMark(char c) const { return c == ' ' || c == '\t' || c == '\x1a' || marks_.find(c) != std::string::npos; }

  void FollowQuotes(std::string_view line) {
    for (size_t at = line.find('"'), closed = line.size(); at != std::string_view::npos; at = line.find('"', at + 1)) {
      // Whether that ends the quotes is for the sniffer to say, so nothing after it is touched.
      if (is_quoted_ && at > 0 && line[at - 1] == '\\' && csv_.escape() != "\"") is_unsure_ = true;
      if (is_quoted_) closed = at;
      const size_t before = line.substr(0, at).find_last_not_of(csv_.delimiter() == " " ? "" : " ");
      const bool starts_field = before == std::string_view::npos || IsMark(line[before]);
      is_quoted_ = !is_quoted_ && (starts_field || at == closed + 1);
    }
  }

  catalog::CsvOptionsPB& csv_;
  std::string marks_ = csv_.delimiter().empty() ? ",;\t|" : csv_.delimiter();
  uint64_t lines_ = 0;
  std::string line_end_;
  bool is_quoted_ = false;
  bool is_unsure_ = false;
};

// Moves what it can of `bytes` to `text`. The end of a piece may cut a character.
bool Decode(iconv_t converter, std::string& bytes, std::string& text) {
  size_t in_left = bytes.size();
  size_t out_left = 3 * in_left;
  text.resize(text.size() + out_left);
  char* in = bytes.data();
  char* out = text.data() + text.size() - out_left;
  const bool is_valid = iconv(converter, &in, &in_left, &out, &out_left) != static_cast<size_t>(-1) || errno == EINVAL;
  bytes.erase(0, bytes.size() - in_left);
  text.resize(text.size() - out_left);
  return is_valid;
}

// Release 0.1 passed over titles, to the line that names every column, and took the delimiter from that line.
void FindHeaderOfRelease01(std::string_view text, const catalog::TablePB& table, catalog::CsvOptionsPB& csv) {
  const auto as_fields = [cuts = ",;\t|" + csv.delimiter()](std::string line) {
    for (char& c : line) c = cuts.find(c) == std::string::npos ? c : ',';
    line = "," + NameKey(line) + ",";
    std::erase_if(line, [](char c) { return c == ' ' || c == '"'; });
    return line;
  };
  std::string marks = table.columns_size() == 1 ? MarksIn("", csv) : "";
  for (uint32_t number = 0, skip = csv.skip_rows(); !csv.no_header() && number < skip + 100 && !text.empty();
       ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(text.size(), line.size() + (text.substr(line.size()).starts_with("\r\n") ? 2 : 1)));
    const auto is_named = [&, fields = as_fields(std::string(line))](const auto& column) {
      return fields.find(as_fields(column.name())) != std::string::npos;
    };
    if (!std::ranges::all_of(table.columns(), is_named)) continue;
    csv.set_skip_rows(number);
    marks = MarksIn(line, csv);
    // A line that `skip` passes over counts only if no later one does.
    if (number >= skip) break;
  }
  if (marks.size() == 1 && csv.delimiter().empty()) csv.set_delimiter(marks);
}

Status Copy(const std::string& path, const std::string& encoding, const std::string& copy,
            const catalog::TablePB& table, const std::stop_token& stop, catalog::CsvOptionsPB& csv) {
  InputFile in = {path};
  iconv_t converter = iconv_open("UTF-8", encoding.empty() ? "UTF-8" : encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) return FileError(path, "this system cannot read " + encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, iconv_close);
  std::ofstream out(copy, std::ios::binary);
  Tidier tidier(csv);
  std::string bytes;
  std::string text;
  for (bool is_last = false; !is_last && out;) {
    if (stop.stop_requested()) return Status::Aborted("cancelled");
    const Result<std::string> piece = in.Read(size_t{64} << 10);
    KRPC_RETURN_IF_ERROR(piece.status());
    is_last = piece->empty();
    (encoding.empty() ? text : bytes) += *piece;
    if (!Decode(converter, bytes, text) || (is_last && !bytes.empty())) {
      return FileError(path, "it is not valid " + encoding + ": mend the option encoding, or save it as UTF-8");
    }
    if (csv.of_release_0_1() && out.tellp() == 0) FindHeaderOfRelease01(text, table, csv);
    tidier.TakeLines(text, is_last, out);
    if (text.size() > kMaxRowBytes) return FileError(path, "it has a line of over 2 MiB");
  }
  return out.flush() ? Status::OK() : AccessError("write", copy, errno);
}

}  // namespace

Status WriteTidyCopy(const std::string& path, const std::string& copy, const catalog::TablePB& table,
                     const std::stop_token& stop, catalog::CsvOptionsPB* csv) {
  // Release 0.1 knew only doubled quotes, and meant 'latin-1' for files that are not UTF-8.
  if (csv->of_release_0_1()) csv->set_escape("\"");
  if (csv->encoding() != "latin-1") return Copy(path, csv->encoding(), copy, table, stop, *csv);
  if (csv->of_release_0_1() && Copy(path, "UTF-8", copy, table, stop, *csv).ok()) return Status::OK();
  return Copy(path, "WINDOWS-1252", copy, table, stop, *csv);
}

}  // namespace krpc::exec::files
