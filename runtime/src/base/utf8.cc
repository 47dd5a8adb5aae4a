#include "base/utf8.h"

#include <array>
#include <bit>
#include <cstdint>

namespace krpc::internal {
namespace {

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

// The length of the character at the front of `bytes`, or 0 if it is malformed.
size_t CharacterLength(std::string_view bytes) {
  const auto first = static_cast<unsigned char>(bytes.front());
  if (first < 0x80) return 1;
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length < 2 || length > 4 || length > bytes.size()) return 0;
  uint32_t code = first & (0x7fU >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    if (!IsContinuation(byte)) return 0;
    code = code << 6 | (static_cast<unsigned char>(byte) & 0x3fU);
  }
  // By length. A smaller one is an overlong form.
  constexpr std::array<uint32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kSmallest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

// The same, but 0 for a control character too.
size_t ReadableLength(std::string_view bytes) {
  const size_t length = CharacterLength(bytes);
  const auto first = static_cast<unsigned char>(bytes.front());
  if (length == 1) return (first >= 0x20 && first != 0x7f) || first == '\t' || first == '\n' ? 1 : 0;
  const bool is_c1_control = length == 2 && first == 0xc2 && static_cast<unsigned char>(bytes[1]) < 0xa0;
  return is_c1_control ? 0 : length;
}

}  // namespace

bool IsUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t length = CharacterLength(bytes);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::string ReadableText(std::string_view bytes) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    if (const size_t length = ReadableLength(bytes); length > 0) {
      text += bytes.substr(0, length);
      bytes.remove_prefix(length);
    } else {
      const auto byte = static_cast<unsigned char>(bytes.front());
      text += {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 0xf]};
      bytes.remove_prefix(1);
    }
  }
  return text;
}

std::string Abridged(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  size_t end = max_bytes;
  while (end > 0 && max_bytes - end < 3 && IsContinuation(text[end])) --end;
  return std::string(text.substr(0, end)) + "...";
}

}  // namespace krpc::internal
