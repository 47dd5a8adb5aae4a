#include "batch/hash.h"

#include <algorithm>
#include <cstring>

#include "batch/floats.h"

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

// `column` is a copy, so that the compiler need not read it again after each store.
template <typename HashRow>
void HashRows(const Column column, std::span<uint64_t> hashes, HashRow hash_row) {
  if (column.null_count == 0) {
    for (size_t row = 0; row < hashes.size(); ++row) hashes[row] = hash_row(column, row, hashes[row]);
    return;
  }
  for (size_t row = 0; row < hashes.size(); ++row) {
    hashes[row] = column.IsNull(row) ? HashWord(kStandsForNull, 0, hashes[row]) : hash_row(column, row, hashes[row]);
  }
}

template <typename Word>
void HashWords(const Column& column, std::span<uint64_t> hashes) {
  if constexpr (sizeof(Word) > 1) {
    if (column.type.kind == Type::Kind::kFloat) {
      return HashRows(column, hashes, [](const Column& from, size_t row, uint64_t seed) {
        return HashWord(CanonicalFloat(from.At<Word>(row)), sizeof(Word), seed);
      });
    }
  }
  HashRows(column, hashes, [](const Column& from, size_t row, uint64_t seed) {
    return HashWord(from.At<Word>(row), sizeof(Word), seed);
  });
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

void HashColumn(const Column& column, std::span<uint64_t> hashes) {
  switch (column.type.has_offsets() ? 0 : column.type.width) {
    case 1:
      return HashWords<uint8_t>(column, hashes);
    case 2:
      return HashWords<uint16_t>(column, hashes);
    case 4:
      return HashWords<uint32_t>(column, hashes);
    case 8:
      return HashWords<uint64_t>(column, hashes);
    default:
      return HashRows(column, hashes, [](const Column& from, size_t row, uint64_t seed) {
        return FastHash64(from.BytesAt(row), seed);
      });
  }
}

}  // namespace krpc::exchange::internal
