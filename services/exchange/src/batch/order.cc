#include "batch/order.h"

#include <cstdint>
#include <type_traits>

#include "batch/floats.h"
#include "batch/layout.h"
#include "batch/vectorized.h"

namespace krpc::exchange::internal {
namespace {

template <typename T>
std::strong_ordering CompareIntegers(std::string_view left, std::string_view right) {
  return LoadAt<T>(left.data(), 0) <=> LoadAt<T>(right.data(), 0);
}

template <typename Bits>
std::strong_ordering CompareFloats(std::string_view left, std::string_view right) {
  return FloatRank(LoadAt<Bits>(left.data(), 0)) <=> FloatRank(LoadAt<Bits>(right.data(), 0));
}

std::strong_ordering CompareWideIntegers(std::string_view left, std::string_view right) {
  size_t word = left.size() / sizeof(int64_t) - 1;
  std::strong_ordering order = LoadAt<int64_t>(left.data(), word) <=> LoadAt<int64_t>(right.data(), word);
  while (std::is_eq(order) && word > 0) {
    --word;
    order = LoadAt<uint64_t>(left.data(), word) <=> LoadAt<uint64_t>(right.data(), word);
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

bool IsNumber(const Type& type) {
  return IsAnyOf(type, Type::Kind::kSigned, Type::Kind::kUnsigned, Type::Kind::kFloat);
}

void RankNumbers(const Type& type, const void* values, std::span<uint64_t> ranks) {
  WithUnsigned(type.width, [&]<typename Bits>(Bits /*zero*/) {
    if constexpr (sizeof(Bits) > 1) {
      if (type.kind == Type::Kind::kFloat) {
        return Vectorized([=] {
          for (size_t i = 0; i < ranks.size(); ++i) ranks[i] = FloatRank(LoadAt<Bits>(values, i));
        });
      }
    }
    Vectorized([=, flip = type.kind == Type::Kind::kSigned ? kSignBit<Bits> : Bits{0}] {
      for (size_t i = 0; i < ranks.size(); ++i) ranks[i] = static_cast<Bits>(LoadAt<Bits>(values, i) ^ flip);
    });
  });
}

// Most decimals fit in 64 bits. The others share the least and the greatest rank.
uint64_t RankOfWideInteger(std::string_view value) {
  const auto low = LoadAt<int64_t>(value.data(), 0);
  for (size_t word = 1; word < value.size() / sizeof(low); ++word) {
    if (LoadAt<int64_t>(value.data(), word) != low >> 63) return static_cast<int8_t>(value.back()) < 0 ? 0 : UINT64_MAX;
  }
  return low ^ kSignBit<uint64_t>;
}

uint64_t RankOfBytes(std::string_view value) {
  if (value.size() >= sizeof(uint64_t)) return __builtin_bswap64(LoadAt<uint64_t>(value.data(), 0));
  uint64_t rank = 0;
  for (size_t i = 0; i < value.size(); ++i) rank |= uint64_t{static_cast<uint8_t>(value[i])} << (56 - 8 * i);
  return rank;
}

}  // namespace

ValueOrder OrderOf(const Type& type) {
  if (type.kind == Type::Kind::kInterval || IsNested(type)) return nullptr;
  if (!IsNumber(type)) return &CompareBytes;
  if (type.width > sizeof(uint64_t)) return &CompareWideIntegers;
  return WithUnsigned(type.width, [&](auto zero) { return OrderOfNumber<decltype(zero)>(type.kind); });
}

bool HasExactRanks(const Type& type) { return IsNumber(type) && type.width <= sizeof(uint64_t); }

uint64_t RankOf(const Type& type, std::string_view value) {
  if (!HasExactRanks(type)) return IsNumber(type) ? RankOfWideInteger(value) : RankOfBytes(value);
  uint64_t rank = 0;
  RankNumbers(type, value.data(), {&rank, 1});
  return rank;
}

void RankColumn(const Type& type, const Column& column, size_t first_row, std::span<uint64_t> ranks) {
  if (column.parts == nullptr && HasExactRanks(type)) {
    return RankNumbers(type, static_cast<const char*>(column.buffers.values) + first_row * type.width, ranks);
  }
  for (size_t i = 0, row = first_row; i < ranks.size(); ++i, ++row) {
    ranks[i] = column.IsNull(row) ? 0 : RankOf(type, column.BytesAt(row));
  }
}

}  // namespace krpc::exchange::internal
