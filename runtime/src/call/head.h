#pragma once

#include <krpc/clock.h>
#include <krpc/metadata.h>
#include <krpc/remote_user.h>
#include <krpc/request_id.h>
#include <krpc/status.h>
#include <krpc/stream.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace krpc::internal {

// A call whose request or response has this many bytes is bulk. It would hold small calls up, so it goes on other lanes
// than they do, and a server that has no room for it slows its sender.
inline constexpr size_t kBulkBytes = size_t{64} << 10;

// All of a request but its payload, on either side of any wire. It refers to what it was made from.
struct RequestHead {
  std::string_view service{};
  std::string_view method{};
  TimePoint deadline = kNoDeadline;
  std::span<const uint32_t> required_features{};
  std::span<const MetadataEntry> metadata{};
  const RequestId* request_id = nullptr;
  // See wire::RequestHeader.
  std::optional<uint64_t> earlier_attempt_micros{};
  Streaming streaming = Streaming::kNone;
  // On a server, if the call has credentials of its own, and not those of its connection.
  const std::shared_ptr<const RemoteUser>* user = nullptr;
};

inline Status CheckMetadata(std::span<const MetadataEntry> metadata) {
  size_t bytes = 0;
  for (const MetadataEntry& entry : metadata) bytes += entry.key.size() + entry.value.size();
  if (metadata.size() <= kMaxMetadataEntries && bytes <= kMaxMetadataBytes) return {};
  return Status::InvalidArgument("metadata may have at most 64 entries and 8192 bytes");
}

}  // namespace krpc::internal
