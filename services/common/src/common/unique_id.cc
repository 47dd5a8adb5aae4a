#include <krpc/unique_id.h>

#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <ostream>
#include <random>

#include "base/text.h"

namespace krpc {
namespace {

constexpr size_t kDigitsPerHalf = 16;

bool ParseHalf(std::string_view digits, uint64_t& half) {
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), half, 16);
  return error == std::errc() && end == digits.end();
}

}  // namespace

UniqueId UniqueId::Random() {
  std::random_device device;
  std::uniform_int_distribution<uint64_t> any;
  return {any(device), any(device)};
}

Result<UniqueId> UniqueId::Parse(std::string_view text) {
  UniqueId id;
  if (text.size() == 2 * kDigitsPerHalf + 1 && text[kDigitsPerHalf] == ':' &&
      ParseHalf(text.substr(0, kDigitsPerHalf), id.high) && ParseHalf(text.substr(kDigitsPerHalf + 1), id.low)) {
    return id;
  }
  return Status::InvalidArgument(internal::Quoted(text) + " is not an id: 16 hexadecimal digits, a colon and 16 more");
}

std::string UniqueId::ToString() const {
  // Not through a stream, which would group the digits as the program's locale does.
  std::array<char, 2 * kDigitsPerHalf + 2> text{};
  std::snprintf(text.data(), text.size(), "%016" PRIx64 ":%016" PRIx64, high, low);
  return text.data();
}

std::ostream& operator<<(std::ostream& out, const UniqueId& id) { return out << id.ToString(); }

}  // namespace krpc
