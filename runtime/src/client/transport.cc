#include "client/transport.h"

namespace krpc::internal {
namespace {

// From here on, to share the bytes with each frame is cheaper than to copy them.
constexpr size_t kLargeMessage = 4096;

}  // namespace

StoredRequest::StoredRequest(const OutboundRequest& request, bool blocking, const std::shared_ptr<BufferPool>& buffers)
    : request_(request) {
  request_.options = nullptr;
  if (request.lasts) return;
  const auto keep = [this](auto& items, auto copy) {
    if (items.empty()) return;
    (extras().*copy).assign(items.begin(), items.end());
    items = extras().*copy;
  };
  keep(request_.sidecars, &Extras::sidecars);
  keep(request_.head.required_features, &Extras::required_features);
  keep(request_.head.metadata, &Extras::metadata);
  if (request.head.request_id != nullptr) set_request_id(*request.head.request_id);
  if (!request.key.empty()) {
    key_ = Block::Allocate(request.key.size());
    request_.key = {key_.bytes.get(), request.key.copy(key_.bytes.get(), key_.size)};
  }
  if (blocking) return;

  const size_t size = *request.message.size;
  if (size < kLargeMessage) {
    small_message_ = Block::Allocate(size);
    request.message.SerializeTo(small_message_.bytes.get());
    request_.message = MessageRef(std::string_view(small_message_.bytes.get(), size));
    return;
  }
  if (request.message.shared != nullptr) {
    extras().large_message = *request.message.shared;
  } else {
    const auto buffer = std::make_shared<const Buffer>(buffers, size, /*alignment=*/1, /*aligned_offset=*/0);
    request.message.SerializeTo(buffer->data());
    extras().large_message = Sidecar::Share(buffer, buffer->data(), size);
  }
  request_.message = MessageRef(extras().large_message);
}

}  // namespace krpc::internal
