#include "files/words.h"

#include <algorithm>
#include <array>
#include <climits>
#include <clocale>
#include <cuchar>
#include <cwctype>
#include <memory>
#include <system_error>

namespace krpc::exec::files {
namespace {

bool IsSpace(char32_t character) {
  constexpr char32_t kNoBreakSpace = 0xa0;
  constexpr char32_t kByteOrderMark = 0xfeff;
  return std::iswspace(character) || std::iswcntrl(character) || character == kNoBreakSpace ||
         character == kByteOrderMark;
}

std::string Folded(std::string_view text, bool through_capitals) {
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const std::unique_ptr<std::remove_pointer_t<locale_t>, locale_t (*)(locale_t)> restorer(uselocale(kUtf8), uselocale);
  std::string folded;
  bool space = false;
  while (!text.empty()) {
    std::mbstate_t state{};
    char32_t character = 0;
    const size_t size = std::mbrtoc32(&character, text.data(), text.size(), &state);
    const bool valid = size <= text.size();
    if (valid && IsSpace(character)) {
      space = !folded.empty();
    } else {
      if (space) folded += ' ';
      space = false;
      std::array<char, MB_LEN_MAX> bytes{text.front()};
      const char32_t lower = std::towlower(through_capitals ? std::towupper(character) : character);
      folded.append(bytes.data(), valid ? std::c32rtomb(bytes.data(), lower, &state) : 1);
    }
    text.remove_prefix(valid ? std::max<size_t>(size, 1) : 1);
  }
  return folded;
}

}  // namespace

std::string ColumnName(std::string_view text) { return Folded(text, false); }

// Some capitals have two small forms.
std::string NameKey(std::string_view text) { return Folded(text, true); }

std::string Shown(std::string_view text) {
  size_t size = std::min<size_t>(text.size(), 300);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  std::string shown(text.substr(0, size));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; }, ' ');
  return '"' + shown + (size < text.size() ? "\"..." : "\"");
}

Status FileError(std::string_view path, std::string_view cause) {
  return Status::InvalidArgument("file " + Shown(path) + ": " + std::string(cause));
}

Status AccessError(const std::string& verb, std::string_view path, int error_number) {
  return Status::IOError("cannot " + verb + " " + Shown(path) + ": " + std::generic_category().message(error_number));
}

}  // namespace krpc::exec::files
