#pragma once

#include <krpc/exchange/batch.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace krpc::exchange::internal {

// Zilong Tan's FastHash. Processes must agree on it, so it is part of the protocol.
uint64_t FastHash64(std::string_view bytes, uint64_t seed);

// Replaces each of `hashes`, one for each row from `first_row` on, by the FastHash of the row's value with it as the
// seed. Values that are equal hash alike however they are encoded, and so do both zeros, all NaNs, and all nulls.
void HashColumn(const Column& column, size_t first_row, std::span<uint64_t> hashes);

}  // namespace krpc::exchange::internal
