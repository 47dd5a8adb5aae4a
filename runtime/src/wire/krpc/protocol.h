// The constants of the wire protocol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace krpc::internal {

// A client's first bytes: the magic, the version, and two that are ignored.
inline constexpr std::string_view kConnectionHeader{"hrpc\x09\0\0", 7};
inline constexpr size_t kMagicBytes = 4;

inline constexpr int32_t kNegotiationCallId = -33;
inline constexpr int32_t kConnectionContextCallId = -3;
inline constexpr int32_t kGoAwayCallId = -1003;

// These frames are empty, and need the feature FAILOVER.
inline constexpr int32_t kPingCallId = -1030;      // Either way. A server sends one for each that it gets.
inline constexpr int32_t kDrainingCallId = -1031;  // The server will refuse further calls.
inline constexpr int32_t kFarewellCallId = -1032;  // Its last frame: no call that is unanswered has run.

// Each frame starts with its length, which does not count these bytes. Our limits on a frame's size do count them.
inline constexpr size_t kLengthBytes = 4;

// Room for the 70 KB that the offsets of kMaxSidecars take, and for metadata.
inline constexpr size_t kLargestHeader = size_t{128} << 10;

}  // namespace krpc::internal
