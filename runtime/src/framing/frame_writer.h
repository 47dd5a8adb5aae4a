// Turns requests and responses into frames.
#pragma once

#include <krpc/metadata.h>
#include <krpc/request_id.h>
#include <krpc/result.h>
#include <krpc/sidecar.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "framing/buffer.h"
#include "framing/protocol.h"

namespace google::protobuf {
class MessageLite;
}

namespace krpc::internal {

struct OutboundFrame {
  bool borrows() const;

  // For a server that turns out not to take our additions to the header: the time of an earlier attempt, and the
  // metadata before it unless `keep_metadata`. The frame must not have begun to go out.
  void DropAdditions(bool keep_metadata);

  Block head;  // All that comes before the sidecars.
  std::vector<Sidecar> sidecars;
  size_t size = 0;
  size_t body_size = 0;  // The message and the sidecars.
  // These two end the header.
  uint32_t metadata_bytes = 0;
  uint32_t earlier_attempt_bytes = 0;
};

// A frame's message, either as an object or already serialized. It refers to what it was made from.
struct MessageRef {
  MessageRef(const google::protobuf::MessageLite& message) : object(&message) {}
  explicit MessageRef(std::string_view serialized) : bytes(serialized) {}

  const google::protobuf::MessageLite* object = nullptr;
  std::string_view bytes;
};

struct RequestFields {
  int32_t call_id = 0;
  std::string_view service{};  // Empty in negotiation.
  std::string_view method{};
  uint32_t timeout_millis = 0;  // 0 for none.
  std::span<const uint32_t> required_features{};
  const RequestId* request_id = nullptr;
  std::span<const MetadataEntry> metadata{};
  bool cancel = false;
  std::optional<uint64_t> earlier_attempt_micros{};
};

struct ResponseFields {
  int32_t call_id = 0;
  bool is_error = false;
};

// Each gives InvalidArgument if the message lacks required fields or the frame would be over a limit.
// The head is taken from `blocks`, unless that is null.
Result<OutboundFrame> EncodeFrame(const RequestFields& header, MessageRef message,
                                  std::span<const Sidecar> sidecars = {}, size_t max_frame_bytes = kLargestFrame,
                                  BufferPool* blocks = nullptr);
Result<OutboundFrame> EncodeFrame(const ResponseFields& header, MessageRef message,
                                  std::span<const Sidecar> sidecars = {}, size_t max_frame_bytes = kLargestFrame,
                                  BufferPool* blocks = nullptr);

// The size of `message`, with the same checks.
Result<size_t> CheckedSize(const google::protobuf::MessageLite& message, size_t max_frame_bytes);

// Adds `sidecar` to those for one frame, and sets `index`, unless that is null, to its position.
Status AppendSidecar(std::vector<Sidecar>& sidecars, Sidecar sidecar, int* index);

}  // namespace krpc::internal
