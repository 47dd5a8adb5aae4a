#include "call/outbound.h"

#include <google/protobuf/message_lite.h>

#include <string>
#include <tuple>
#include <utility>

namespace krpc::internal {
namespace {

Status TooManySidecars() {
  return Status::InvalidArgument("a frame can carry at most " + std::to_string(kMaxSidecars) + " sidecars");
}

}  // namespace

Status CheckFrameLimit(size_t max_frame_bytes) {
  if (max_frame_bytes >= 1024 && max_frame_bytes <= kLargestFrame) return {};
  return Status::InvalidArgument("max_frame_bytes is " + std::to_string(max_frame_bytes) +
                                 ", but must be from 1024 to 2^31-1");
}

Status OverFrameLimit(size_t size, size_t max_frame_bytes) {
  return Status::InvalidArgument("a frame of " + std::to_string(size) + " bytes would be over the limit of " +
                                 std::to_string(max_frame_bytes) + " (max_frame_bytes)");
}

Status MessageRef::Measure() {
  if (size) return {};
  if (!object->IsInitialized()) {
    return Status::InvalidArgument(std::string(object->GetTypeName()) +
                                   " lacks required fields: " + object->InitializationErrorString());
  }
  size = object->ByteSizeLong();
  return {};
}

void MessageRef::SerializeTo(char* out) const {
  if (object == nullptr) {
    bytes.copy(out, bytes.size());
  } else {
    std::ignore = object->SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(out));
  }
}

Result<size_t> MeasurePayload(MessageRef& message, std::span<const Sidecar> sidecars, size_t max_frame_bytes) {
  if (sidecars.size() > kMaxSidecars) return TooManySidecars();
  KRPC_RETURN_IF_ERROR(message.Measure());
  size_t size = *message.size;
  // The cap keeps the sum from wrapping, and is itself over any limit.
  for (const Sidecar& sidecar : sidecars) size += std::min(sidecar.size(), size_t{1} << 48);
  if (size > max_frame_bytes) return OverFrameLimit(size, max_frame_bytes);
  return size;
}

Status AppendSidecar(std::vector<Sidecar>& sidecars, Sidecar sidecar, int* index) {
  if (sidecars.size() >= kMaxSidecars) return TooManySidecars();
  if (index != nullptr) *index = static_cast<int>(sidecars.size());
  sidecars.push_back(std::move(sidecar));
  return {};
}

}  // namespace krpc::internal
