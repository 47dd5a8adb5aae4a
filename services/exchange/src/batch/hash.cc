#include "batch/hash.h"

#include <bit>
#include <cstring>

#include "batch/columns.h"
#include "batch/floats.h"
#include "batch/vectorized.h"

namespace krpc::exchange::internal {
namespace {

constexpr uint64_t kHashMultiplier = 0x880355f21e6d1965;
constexpr uint64_t kStandsForNull = 0x6e756c6c6b657973;

constexpr uint64_t Mix(uint64_t value) {
  value ^= value >> 23;
  value *= 0x2127599bf4325c37;
  return value ^ value >> 47;
}

// FastHash64 of the `bytes`, at most 8, that make `word`.
constexpr uint64_t HashWord(uint64_t word, size_t bytes, uint64_t seed) {
  return Mix((seed ^ bytes * kHashMultiplier ^ Mix(word)) * kHashMultiplier);
}

constexpr uint64_t HashOfNull(uint64_t seed) { return HashWord(kStandsForNull, 0, seed); }

template <typename Word, bool kIsFloat>
void HashWords(const Column& column, size_t first_row, std::span<uint64_t> hashes) {
  const char* const values = static_cast<const char*>(column.buffers.values) + first_row * sizeof(Word);
  const auto hash_row = [values](size_t i, uint64_t seed) {
    auto word = LoadAt<Word>(values, i);
    if constexpr (kIsFloat) word = CanonicalFloat(word);
    return HashWord(word, sizeof(Word), seed);
  };
  if (column.null_count == 0) {
    return Vectorized([=] {
      for (size_t i = 0; i < hashes.size(); ++i) hashes[i] = hash_row(i, hashes[i]);
    });
  }
  for (size_t i = 0; i < hashes.size(); ++i) {
    hashes[i] = IsValid(column, first_row + i) ? hash_row(i, hashes[i]) : HashOfNull(hashes[i]);
  }
}

uint64_t HashValue(const Column& encoded, size_t encoded_row, uint64_t seed) {
  if (encoded.IsNull(encoded_row)) return HashOfNull(seed);
  const auto [column, row] = encoded.Resolve(encoded_row);
  if (IsUnion(column->type)) {
    const Column::Cell member = column->MemberAt(row);
    return HashValue(*member.column, member.row, HashWord(column->At<uint8_t>(row), 1, seed));
  }
  if (IsList(column->type)) {
    const auto [first, count] = column->ElementsAt(row);
    seed = HashWord(count, sizeof(uint64_t), seed);
    for (size_t i = first; i < first + count; ++i) seed = HashValue(column->children()[0], i, seed);
  } else if (column->type.kind == Type::Kind::kStruct) {
    for (const Column& child : column->children()) seed = HashValue(child, row, seed);
  } else if (column->type.kind == Type::Kind::kFloat) {
    HashColumn(*column, row, {&seed, 1});
  } else {
    seed = FastHash64(column->BytesAt(row), seed);
  }
  return seed;
}

}  // namespace

uint64_t FastHash64(std::string_view bytes, uint64_t seed) {
  uint64_t hash = seed ^ bytes.size() * kHashMultiplier;
  uint64_t word = 0;
  for (; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    hash = (hash ^ Mix(word)) * kHashMultiplier;
  }
  if (!bytes.empty()) {
    word = 0;
    for (size_t i = 0; i < bytes.size(); ++i) word |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
    hash = (hash ^ Mix(word)) * kHashMultiplier;
  }
  return Mix(hash);
}

void HashColumn(const Column& column, size_t first_row, std::span<uint64_t> hashes) {
  const Type& type = column.type;
  if (type.kind <= Type::Kind::kFixedBinary && type.width <= sizeof(uint64_t) && std::has_single_bit(type.width)) {
    return WithUnsigned(type.width, [&]<typename Word>(Word /*zero*/) {
      if constexpr (sizeof(Word) > 1) {
        if (type.kind == Type::Kind::kFloat) return HashWords<Word, true>(column, first_row, hashes);
      }
      HashWords<Word, false>(column, first_row, hashes);
    });
  }
  if (column.parts != nullptr) {
    for (size_t i = 0; i < hashes.size(); ++i) hashes[i] = HashValue(column, first_row + i, hashes[i]);
    return;
  }
  const Column own = column;  // A copy, so that the compiler need not read it again after each store.
  for (size_t i = 0, row = first_row; i < hashes.size(); ++i, ++row) {
    hashes[i] = IsValid(own, row) ? FastHash64(own.BytesAt(row), hashes[i]) : HashOfNull(hashes[i]);
  }
}

}  // namespace krpc::exchange::internal
