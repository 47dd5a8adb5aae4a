// The kernel copies to and from sockets with an instruction that, on AMD's Zen 3 and 4, is ten times slower when the
// destination lies 1 to 31 bytes further into its page than the source does. Bulk data invites just that: a frame on
// an idle socket begins a page, and large allocations and the bodies of frames both begin some tens of bytes into one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace krpc::internal {

inline constexpr size_t kPageBytes = 4096;
inline constexpr size_t kSlowCopyDistance = 32;

// Smaller copies lose too little to be worth moving.
inline constexpr size_t kSmallestPlacedCopy = size_t{8} << 10;

// How far from the start of a page to receive a body, so that it is clear of its own header and those of the frames
// just before it.
inline size_t PageMarginFor(size_t body_size) {
  return body_size < kSmallestPlacedCopy ? 0 : std::min(body_size / 32, kPageBytes / 2);
}

inline constexpr size_t kMostPadding = 128;

// How many bytes to put before those at `source`, which would lie so far into their frame. It also moves what falls
// just short of the slow distances, as the header of each frame that follows closely would carry it further into them.
inline size_t PaddingFor(const void* source, size_t offset_in_frame) {
  const size_t short_by = (reinterpret_cast<uintptr_t>(source) + kSlowCopyDistance - offset_in_frame) % kPageBytes;
  return short_by <= kMostPadding ? short_by : 0;
}

}  // namespace krpc::internal
