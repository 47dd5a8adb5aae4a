// IEEE floats of 16, 32 or 64 bits, handled as unsigned integers of that size.
#pragma once

#include <cstdint>

namespace krpc::exchange::internal {

template <typename Bits>
inline constexpr Bits kSignBit = Bits{1} << (8 * sizeof(Bits) - 1);

// One zero and one NaN, so that equal keys have equal bits.
template <typename Bits>
constexpr Bits CanonicalFloat(Bits bits) {
  constexpr int kFractionBits = sizeof(Bits) == 2 ? 10 : sizeof(Bits) == 4 ? 23 : 52;
  constexpr Bits kInfinity = (kSignBit<Bits> - 1) >> kFractionBits << kFractionBits;
  constexpr Bits kQuietNan = kInfinity | Bits{1} << (kFractionBits - 1);
  const Bits magnitude = bits & (kSignBit<Bits> - 1);
  return magnitude == 0 ? 0 : magnitude > kInfinity ? kQuietNan : bits;
}

// A number that orders as the float does, with NaN above all.
template <typename Bits>
constexpr Bits FloatRank(Bits bits) {
  bits = CanonicalFloat(bits);
  return static_cast<Bits>((bits & kSignBit<Bits>) != 0 ? ~bits : bits | kSignBit<Bits>);
}

}  // namespace krpc::exchange::internal
