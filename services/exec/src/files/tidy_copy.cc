#include "files/tidy_copy.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <memory>
#include <string_view>
#include <system_error>

#include "files/words.h"

namespace krpc::exec::files {
namespace {

class Tidier {
 public:
  explicit Tidier(const catalog::CsvOptionsPB& csv) : csv_(csv), padding_(Padding(csv)) {}

  // Moves the whole lines of `text` to `copy`.
  void TakeLines(std::string& text, bool is_last, std::ostream& copy) {
    std::string_view rest = text;
    if (lines_ == 0 && rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
    while (!rest.empty()) {
      const size_t size = std::ranges::find_if(rest, [](char c) { return c == '\r' || c == '\n'; }) - rest.begin();
      if (!is_last && size + 1 >= rest.size()) break;
      const std::string_view line = rest.substr(0, size);
      const std::string_view end = rest.substr(size, rest.substr(size).starts_with("\r\n") ? 2 : 1);
      // DuckDB takes the first line break for the file's kind, even one in quotes.
      if (line_end_.empty()) line_end_ = end;
      if (lines_++ < csv_.skip_rows()) {
        // A title need not be CSV.
        std::ranges::remove_copy(line, std::ostreambuf_iterator(copy), '"');
      } else if (is_quoted_ || is_unsure_ || line.find_first_not_of(padding_) != std::string_view::npos) {
        copy << line;
        if (!csv_.no_quotes()) FollowQuotes(line);
      }
      copy << (is_quoted_ || is_unsure_ ? end : line_end_);
      rest.remove_prefix(size + end.size());
    }
    text.erase(0, text.size() - rest.size());
  }

 private:
  void FollowQuotes(std::string_view line) {
    for (size_t at = line.find('"'), closed = line.size(); at != std::string_view::npos; at = line.find('"', at + 1)) {
      // Whether that ends the quotes is for the sniffer to say, so nothing after it is touched.
      if (is_quoted_ && at > 0 && line[at - 1] == '\\' && csv_.escape() != "\"") is_unsure_ = true;
      if (is_quoted_) closed = at;
      is_quoted_ =
          !is_quoted_ && (at == 0 || at == closed + 1 || padding_.find(line[at - 1]) != std::string_view::npos);
    }
  }

  const catalog::CsvOptionsPB& csv_;
  const std::string padding_;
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

}  // namespace

Status WriteTidyCopy(const std::string& path, const std::string& encoding, const catalog::CsvOptionsPB& csv,
                     const std::string& copy, const std::stop_token& stop) {
  std::ifstream in(path, std::ios::binary);
  if (!in) return ReadError(path, errno);
  iconv_t converter = iconv_open("UTF-8", encoding.empty() ? "UTF-8" : encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) return FileError(path, "this system cannot read " + encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, iconv_close);
  std::ofstream out(copy, std::ios::binary);
  Tidier tidier(csv);
  std::string bytes;
  std::string text;
  for (std::string piece(size_t{64} << 10, '\0'); in && out;) {
    if (stop.stop_requested()) return Status::Aborted("cancelled");
    if (in.read(piece.data(), std::ssize(piece)).bad()) return ReadError(path, errno);
    (encoding.empty() ? text : bytes).append(piece, 0, in.gcount());
    if (!Decode(converter, bytes, text) || (!in && !bytes.empty())) {
      return FileError(path, "it is not valid " + encoding + ": mend the option encoding, or save it as UTF-8");
    }
    tidier.TakeLines(text, !in, out);
    if (text.size() > kMaxRowBytes) return FileError(path, "it has a line of over 2 MiB");
  }
  if (out.flush()) return Status::OK();
  return Status::IOError("cannot write " + Shown(copy) + ": " + std::generic_category().message(errno));
}

}  // namespace krpc::exec::files
