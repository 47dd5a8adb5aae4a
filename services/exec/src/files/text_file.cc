#include "files/text_file.h"

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "files/paths.h"
#include "files/words.h"

namespace krpc::exec::files {
namespace {

using std::string_view_literals::operator""sv;

// The longer before those that start it.
constexpr std::array<std::pair<std::string_view, const char*>, 5> kByteOrderMarks = {{
    {"\xef\xbb\xbf", "UTF-8"},
    {"\xff\xfe\0\0"sv, "UTF-32LE"},
    {"\0\0\xfe\xff"sv, "UTF-32BE"},
    {"\xff\xfe", "UTF-16LE"},
    {"\xfe\xff", "UTF-16BE"},
}};

constexpr std::array<std::pair<std::string_view, const char*>, 5> kNotText = {{
    {"\x1f\x8b", "it is compressed with gzip: decompress it"},
    {"\x28\xb5\x2f\xfd", "it is compressed with zstd: decompress it"},
    {"PK\x03\x04", "it is a workbook or a ZIP archive: save it as CSV"},
    {"\xd0\xcf\x11\xe0", "it is a workbook: save it as CSV"},
    {"PAR1\x15", "it is Parquet, not CSV: a table's files must have one format, which STORED AS names"},
}};

bool IsAscii(std::string_view text) {
  uint64_t bits = 0;
  size_t at = 0;
  for (uint64_t word = 0; at + sizeof(word) <= text.size(); at += sizeof(word), bits |= word) {
    std::memcpy(&word, text.data() + at, sizeof(word));
  }
  for (; at < text.size(); ++at) bits |= static_cast<unsigned char>(text[at]);
  return (bits & 0x8080808080808080) == 0;
}

bool IsOpen(iconv_t converter) { return reinterpret_cast<intptr_t>(converter) != -1; }

}  // namespace

Result<TextSource> FindEncoding(const std::string& path, bool allow_latin_1, const std::stop_token& stop) {
  const Result<std::string> start = FirstBytes(path, 8);
  KRPC_RETURN_IF_ERROR(start.status());
  for (const auto& [magic, cause] : kNotText) {
    if (start->starts_with(magic)) return FileError(path, cause);
  }
  for (const auto& [mark, encoding] : kByteOrderMarks) {
    if (start->starts_with(mark)) return TextSource{path, encoding, mark.size(), stop};
  }
  TextSource source{path, "UTF-8", 0, stop};
  const auto is_zero = [&](size_t at) { return (*start)[at] == '\0'; };
  if (start->size() >= 4 && is_zero(0) != is_zero(1) && is_zero(0) == is_zero(2) && is_zero(1) == is_zero(3)) {
    source.encoding = is_zero(0) ? "UTF-16BE" : "UTF-16LE";
  } else if (allow_latin_1) {
    TextFile file(source);
    Status status;
    for (std::string text = " "; status.ok() && !text.empty();) status = file.Read(text);
    if (!status.IsCorruption()) KRPC_RETURN_IF_ERROR(status);
    if (!status.ok()) source.encoding = "WINDOWS-1252";
  }
  return source;
}

TextFile::TextFile(const TextSource& source)
    : source_(source),
      file_(source.path, std::ios::binary),
      opened_(file_ ? Status::OK() : ReadError(source.path, errno)),
      converter_(iconv_open("UTF-8", source.encoding.c_str())) {
  if (!IsOpen(converter_)) opened_ = FileError(source.path, "this system's iconv cannot read " + source.encoding);
  file_.ignore(source.byte_order_mark_bytes);
}

TextFile::~TextFile() {
  if (IsOpen(converter_)) iconv_close(converter_);
}

Status TextFile::Read(std::string& text) {
  constexpr size_t kPieceBytes = size_t{64} << 10;
  KRPC_RETURN_IF_ERROR(opened_);
  if (source_.stop.stop_requested()) return Status::Aborted("cancelled");
  const size_t kept = undecoded_.size();
  undecoded_.resize(kept + kPieceBytes);
  if (file_.read(undecoded_.data() + kept, kPieceBytes).bad()) return ReadError(source_.path, errno);
  undecoded_.resize(kept + file_.gcount());
  text.clear();
  if (undecoded_.empty() || (source_.IsUtf8() && IsAscii(undecoded_))) {
    text.swap(undecoded_);
    return Status::OK();
  }

  text.resize(3 * undecoded_.size());
  char* in = undecoded_.data();
  char* out = text.data();
  size_t in_left = undecoded_.size();
  size_t out_left = text.size();
  iconv(converter_, &in, &in_left, &out, &out_left);
  undecoded_.erase(0, undecoded_.size() - in_left);
  text.resize(text.size() - out_left);
  if (!text.empty()) return Status::OK();
  const bool may_be_latin_1 = source_.IsUtf8() && source_.byte_order_mark_bytes == 0;
  return Status::Corruption(
      "is not valid " + source_.encoding + ": save the file as UTF-8" +
      (may_be_latin_1 ? " or, if it is Latin-1 or Windows-1252, use OPTIONS (encoding 'latin-1')" : ""));
}

}  // namespace krpc::exec::files
