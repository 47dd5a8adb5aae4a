// Turns requests and responses into frames.
#pragma once

#include <krpc/metadata.h>
#include <krpc/request_id.h>
#include <krpc/result.h>
#include <krpc/sidecar.h>
#include <krpc/stream.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "call/codec.h"
#include "call/outbound.h"
#include "call/stream_carrier.h"
#include "wire/krpc/protocol.h"

namespace krpc::internal {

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
  bool may_pad = false;
  Streaming streaming = Streaming::kNone;
  const Codec* codec = nullptr;
};

struct ResponseFields {
  int32_t call_id = 0;
  bool is_error = false;
  std::span<const MetadataEntry> metadata{};
  bool may_pad = false;
  const Codec* codec = nullptr;
};

// A frame of a stream that is open.
struct StreamFields {
  bool is_from_client = false;
  int32_t call_id = 0;
  StreamSignals signals{};
  bool may_pad = true;
  const Codec* codec = nullptr;
};

// Each gives InvalidArgument if the message lacks required fields or the frame would be over a limit.
// The head is taken from `blocks`, unless that is null. With a codec, the body is compressed where that pays.
Result<OutboundFrame> EncodeFrame(const RequestFields& header, MessageRef message,
                                  std::span<const Sidecar> sidecars = {}, size_t max_frame_bytes = kLargestFrame,
                                  BufferPool* blocks = nullptr);
Result<OutboundFrame> EncodeFrame(const ResponseFields& header, MessageRef message,
                                  std::span<const Sidecar> sidecars = {}, size_t max_frame_bytes = kLargestFrame,
                                  BufferPool* blocks = nullptr);
Result<OutboundFrame> EncodeFrame(const StreamFields& header, MessageRef messages, std::span<const Sidecar> sidecars);

}  // namespace krpc::internal
