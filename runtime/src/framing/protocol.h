// The constants of the wire protocol.
#pragma once

#include <krpc/metadata.h>
#include <krpc/status.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace krpc::internal {

// A client's first bytes: the magic, the version, and two that are ignored.
inline constexpr std::string_view kConnectionHeader{"hrpc\x09\0\0", 7};
inline constexpr size_t kMagicBytes = 4;

inline constexpr int32_t kNegotiationCallId = -33;
inline constexpr int32_t kConnectionContextCallId = -3;

// Each frame starts with its length, which does not count these bytes. Our limits on a frame's size do count them.
inline constexpr size_t kLengthBytes = 4;
inline constexpr size_t kLargestFrame = INT32_MAX;

// Room for the 70 KB that the offsets of kMaxSidecars take, and for metadata.
inline constexpr size_t kLargestHeader = size_t{128} << 10;

// The lowest field number that an application's error details may have.
inline constexpr int kFirstErrorExtension = 100;

Status CheckMetadata(const auto& entries, const auto& size_of_entry) {
  size_t bytes = 0;
  for (const auto& entry : entries) bytes += size_of_entry(entry);
  if (static_cast<size_t>(entries.size()) <= kMaxMetadataEntries && bytes <= kMaxMetadataBytes) return {};
  return Status::InvalidArgument("metadata may have at most 64 entries and 8192 bytes");
}

inline Status CheckFrameLimit(size_t max_frame_bytes) {
  if (max_frame_bytes >= 1024 && max_frame_bytes <= kLargestFrame) return {};
  return Status::InvalidArgument("max_frame_bytes is " + std::to_string(max_frame_bytes) +
                                 ", but must be from 1024 to 2^31-1");
}

}  // namespace krpc::internal
