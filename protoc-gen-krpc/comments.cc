#include "comments.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace krpc::generator {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\f\v";

bool IsPrintable(uint32_t code) {
  const bool control = (code < 0x20 && code != '\t') || (code >= 0x7F && code < 0xA0);
  const bool separator_or_direction = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return !control && !separator_or_direction && !surrogate && code <= 0x10FFFF;
}

// The length of the printable UTF-8 character that starts `text`, or 0 if there is none.
size_t PrintableLength(std::string_view text) {
  constexpr std::array<uint32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return IsPrintable(lead) ? 1 : 0;
  size_t length = 0;
  while ((lead & (0x80U >> length)) != 0) ++length;
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if ((byte & 0xC0U) != 0x80) return 0;
    code = (code << 6U) | (byte & 0x3FU);
  }
  return code >= kSmallestOfLength.at(length) && IsPrintable(code) ? length : 0;
}

std::string_view TrimEnd(std::string_view text) { return text.substr(0, text.find_last_not_of(kBlanks) + 1); }

std::string CommentLine(std::string_view text) {
  std::string line = text.empty() || text.starts_with(' ') ? "//" : "// ";
  line += Printable(text);
  // A final backslash, or its trigraph, would join the next line to this one.
  if (line.ends_with('\\') || line.ends_with("?\?/")) line += " //";
  return line;
}

}  // namespace

std::string Printable(std::string_view text) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string result;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      result += {'\\', 'x', kHex[byte >> 4U], kHex[byte & 0xFU]};
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

void AppendParagraph(std::string_view text, Comment& comment) {
  if (text.starts_with("*\n") || text.starts_with("*\r\n")) text.remove_prefix(1);  // What protoc leaves of "/**".
  text = TrimEnd(text);
  bool started = false;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    const std::string_view line = TrimEnd(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (!started && line.empty()) continue;
    if (!std::exchange(started, true) && !comment.empty()) comment.emplace_back("//");
    comment.push_back(CommentLine(line));
  }
}

}  // namespace krpc::generator
