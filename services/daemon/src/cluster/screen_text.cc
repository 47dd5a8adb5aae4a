#include "cluster/screen_text.h"

#include <algorithm>
#include <cwchar>

namespace krpc::daemon {
namespace {

std::string Escaped(unsigned char byte) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  if (byte == '\n') return "\\n";
  if (byte == '\t') return "\\t";
  return {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 0xf]};
}

}  // namespace

Utf8Locale::Utf8Locale() {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  before_ = uselocale(utf8);
}

ScreenText ScreenText::Of(std::string_view text, size_t most_width) {
  if (std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; })) {
    return {std::string(text.substr(0, most_width)), std::min(text.size(), most_width)};
  }
  const Utf8Locale locale;
  ScreenText result;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t character = 0;
    const size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    const int cells = length >= 1 && length <= text.size() ? wcwidth(character) : -1;
    const std::string shown = cells < 0 ? Escaped(text.front()) : std::string(text.substr(0, length));
    const size_t width = cells < 0 ? shown.size() : cells;
    if (result.width + width > most_width) break;
    result.text += shown;
    result.width += width;
    text.remove_prefix(cells < 0 ? 1 : length);
  }
  return result;
}

std::string ScreenLines(std::string_view text) {
  std::string lines;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    lines += ScreenText::Of(text.substr(0, end)).text + '\n';
  }
  return lines + ScreenText::Of(text).text;
}

}  // namespace krpc::daemon
