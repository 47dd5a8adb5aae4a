#include <krpc/unique_id.h>

#include <charconv>
#include <iomanip>
#include <random>
#include <sstream>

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
  std::ostringstream text;
  text << std::hex << std::setfill('0') << std::setw(kDigitsPerHalf) << high << ':' << std::setw(kDigitsPerHalf) << low;
  return text.str();
}

std::ostream& operator<<(std::ostream& out, const UniqueId& id) { return out << id.ToString(); }

}  // namespace krpc
