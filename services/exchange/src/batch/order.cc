#include "batch/order.h"

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "batch/floats.h"

namespace krpc::exchange::internal {
namespace {

template <typename T>
T ValueOf(std::string_view bytes, size_t at = 0) {
  T value;
  std::memcpy(&value, bytes.data() + at, sizeof(T));
  return value;
}

template <typename T>
std::strong_ordering CompareIntegers(std::string_view left, std::string_view right) {
  return ValueOf<T>(left) <=> ValueOf<T>(right);
}

template <typename Bits>
std::strong_ordering CompareFloats(std::string_view left, std::string_view right) {
  return FloatRank(ValueOf<Bits>(left)) <=> FloatRank(ValueOf<Bits>(right));
}

std::strong_ordering CompareWideIntegers(std::string_view left, std::string_view right) {
  size_t at = left.size() - sizeof(int64_t);
  std::strong_ordering order = ValueOf<int64_t>(left, at) <=> ValueOf<int64_t>(right, at);
  while (std::is_eq(order) && at > 0) {
    at -= sizeof(uint64_t);
    order = ValueOf<uint64_t>(left, at) <=> ValueOf<uint64_t>(right, at);
  }
  return order;
}

std::strong_ordering CompareBytes(std::string_view left, std::string_view right) { return left <=> right; }

template <typename Bits>
ValueOrder OrderOfNumber(Type::Kind kind) {
  if constexpr (sizeof(Bits) > 1) {
    if (kind == Type::Kind::kFloat) return &CompareFloats<Bits>;
  }
  return kind == Type::Kind::kSigned ? &CompareIntegers<std::make_signed_t<Bits>> : &CompareIntegers<Bits>;
}

}  // namespace

ValueOrder OrderOf(const Type& type) {
  using enum Type::Kind;
  if (type.kind == kInterval) return nullptr;
  if (type.kind != kSigned && type.kind != kUnsigned && type.kind != kFloat) return &CompareBytes;
  switch (type.width) {
    case 1:
      return OrderOfNumber<uint8_t>(type.kind);
    case 2:
      return OrderOfNumber<uint16_t>(type.kind);
    case 4:
      return OrderOfNumber<uint32_t>(type.kind);
    case 8:
      return OrderOfNumber<uint64_t>(type.kind);
    default:
      return &CompareWideIntegers;
  }
}

}  // namespace krpc::exchange::internal
