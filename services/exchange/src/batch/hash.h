#pragma once

#include <krpc/exchange/batch.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace krpc::exchange::internal {

// Zilong Tan's FastHash. Processes must agree on it, so it is part of the protocol.
uint64_t FastHash64(std::string_view bytes, uint64_t seed);

// Replaces each of `hashes`, one for each row, by the FastHash of the row's value with it as the seed. Floats that
// compare equal hash alike: both zeros, and all NaNs. A null has a hash of its own.
void HashColumn(const Column& column, std::span<uint64_t> hashes);

}  // namespace krpc::exchange::internal
