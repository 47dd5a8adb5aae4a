#include "client/transport.h"

namespace krpc::internal {
namespace {

// From here on, to share the bytes with each frame is cheaper than to copy them.
constexpr size_t kLargeMessage = 4096;

}  // namespace

StoredRequest::StoredRequest(const OutboundRequest& request, bool blocking)
    : request_(request),
      sidecars_(request.sidecars.begin(), request.sidecars.end()),
      required_features_(request.head.required_features.begin(), request.head.required_features.end()),
      metadata_(request.head.metadata.begin(), request.head.metadata.end()) {
  if (request.head.request_id != nullptr) request_id = *request.head.request_id;
  request_.sidecars = sidecars_;
  request_.head.required_features = required_features_;
  request_.head.metadata = metadata_;
  request_.options = nullptr;
  if (blocking) return;

  const size_t size = *request.message.size;
  if (size < kLargeMessage) {
    small_message_ = Block::Allocate(size);
    request.message.SerializeTo(small_message_.bytes.get());
    request_.message = MessageRef(std::string_view(small_message_.bytes.get(), size));
    return;
  }
  if (request.message.shared != nullptr) {
    large_message_ = *request.message.shared;
  } else {
    const auto block = std::make_shared<const Block>(Block::Allocate(size));
    request.message.SerializeTo(block->bytes.get());
    large_message_ = Sidecar::Share(block, block->bytes.get(), size);
  }
  request_.message = MessageRef(large_message_);
}

OutboundRequest StoredRequest::Get(TimePoint now) const {
  OutboundRequest request = request_;
  request.head.request_id = request_id ? &*request_id : nullptr;
  request.now = now;
  return request;
}

}  // namespace krpc::internal
