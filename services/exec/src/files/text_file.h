#pragma once

#include <iconv.h>
#include <krpc/result.h>

#include <fstream>
#include <stop_token>
#include <string>

namespace krpc::exec::files {

struct TextSource {
  std::string path{};
  // As iconv names it.
  std::string encoding{};
  size_t byte_order_mark_bytes = 0;
  std::stop_token stop{};

  bool IsUtf8() const { return encoding == "UTF-8"; }
};

// With `allow_latin_1`, a file that is not Unicode is taken for Windows-1252, which has all of Latin-1's letters.
Result<TextSource> FindEncoding(const std::string& path, bool allow_latin_1, const std::stop_token& stop);

// Reads a file as valid UTF-8.
class TextFile {
 public:
  explicit TextFile(const TextSource& source);
  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;
  ~TextFile();

  // Replaces `text` with the next piece, which is empty at the end. Fails with Corruption, and no place, once it has
  // given all that comes before a bad byte.
  Status Read(std::string& text);

 private:
  const TextSource& source_;
  std::ifstream file_;
  Status opened_;
  iconv_t converter_;
  std::string undecoded_;
};

}  // namespace krpc::exec::files
