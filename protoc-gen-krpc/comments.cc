#include "comments.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <locale>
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
  const auto& decoder = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* const start = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* end = start;
  std::mbstate_t state{};
  char32_t code = 0;
  char32_t* written = nullptr;
  decoder.in(state, start, start + text.size(), end, &code, &code + 1, written);
  return IsPrintable(code) ? end - start : 0;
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
