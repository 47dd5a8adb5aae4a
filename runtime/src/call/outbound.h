// A payload on its way out, before and after a wire has encoded it.
#pragma once

#include <krpc/export.h>
#include <krpc/result.h>
#include <krpc/sidecar.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "call/buffer.h"

namespace google::protobuf {
class MessageLite;
}

namespace krpc::internal {

inline constexpr size_t kLargestFrame = INT32_MAX;

Status CheckFrameLimit(size_t max_frame_bytes);
Status OverFrameLimit(size_t size, size_t max_frame_bytes);

// A message, either as an object or already serialized. It refers to what it was made from.
struct KRPC_EXPORT MessageRef {
  MessageRef(const google::protobuf::MessageLite& message) : object(&message) {}
  explicit MessageRef(std::string_view serialized) : bytes(serialized), size(serialized.size()) {}
  // These bytes are shared with the frame, and not copied into it.
  explicit MessageRef(const Sidecar& serialized) : bytes(serialized.view()), shared(&serialized), size(bytes.size()) {}

  // Sets `size`. InvalidArgument if the message lacks required fields.
  Status Measure();
  // After Measure.
  void SerializeTo(char* out) const;

  const google::protobuf::MessageLite* object = nullptr;
  std::string_view bytes;
  const Sidecar* shared = nullptr;
  std::optional<size_t> size;
};

// The size of `message`, which it measures, and the sidecars. InvalidArgument if no frame could hold them.
KRPC_EXPORT Result<size_t> MeasurePayload(MessageRef& message, std::span<const Sidecar> sidecars,
                                          size_t max_frame_bytes);

// Adds `sidecar` to those for one frame, and sets `index`, unless that is null, to its position.
Status AppendSidecar(std::vector<Sidecar>& sidecars, Sidecar sidecar, int* index);

// The bytes that a wire sends for one request or answer.
struct OutboundFrame {
  bool borrows() const { return std::ranges::any_of(sidecars, &Sidecar::borrowed); }

  Block head;  // All that comes before the sidecars.
  std::vector<Sidecar> sidecars;
  size_t size = 0;
  size_t body_size = 0;  // The message and the sidecars.
};

// A frame's place among those that wait for one socket.
using Ticket = uint64_t;

}  // namespace krpc::internal
