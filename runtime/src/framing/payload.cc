#include "framing/payload.h"

#include <google/protobuf/message_lite.h>

#include <string>
#include <utility>

namespace krpc::internal {

Payload::Payload(Buffer body, std::span<const uint32_t> sidecar_offsets)
    : size_(body.size()), message_(body.data(), sidecar_offsets.empty() ? body.size() : sidecar_offsets.front()) {
  if (sidecar_offsets.empty()) {
    body_ = std::move(body);
    return;
  }
  body.Charge(sidecar_offsets.size() * sizeof(Sidecar));  // An empty sidecar takes one byte on the wire.
  const auto owner = std::make_shared<const Buffer>(std::move(body));
  sidecars_.reserve(sidecar_offsets.size());
  for (size_t i = 0; i < sidecar_offsets.size(); ++i) {
    const size_t end = i + 1 < sidecar_offsets.size() ? sidecar_offsets[i + 1] : size_;
    sidecars_.push_back(Sidecar::Share(owner, owner->data() + sidecar_offsets[i], end - sidecar_offsets[i]));
  }
}

Payload::Payload(std::shared_ptr<BufferPool> pool, std::string_view message, std::vector<Sidecar> sidecars)
    : body_(std::move(pool), message.size(), /*alignment=*/1, /*aligned_offset=*/0),
      size_(message.size()),
      message_(body_.data(), message.copy(body_.data(), message.size())),
      sidecars_(std::move(sidecars)) {}

Result<Sidecar> Payload::GetSidecar(int index) const {
  if (index < 0 || static_cast<size_t>(index) >= sidecars_.size()) {
    return Status::InvalidArgument("there is no sidecar " + std::to_string(index) + " among the " +
                                   std::to_string(sidecars_.size()) + " received");
  }
  return sidecars_[index];
}

Status MoveTo(Result<Sidecar> found, Sidecar* sidecar) {
  if (found.ok()) *sidecar = std::move(*found);
  return found.status();
}

Status ParseMessage(std::string_view bytes, google::protobuf::MessageLite* message) {
  if (!message->ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return Status::Corruption("the bytes are not a " + std::string(message->GetTypeName()));
  }
  if (!message->IsInitialized()) {
    return Status::Corruption(std::string(message->GetTypeName()) +
                              " lacks required fields: " + message->InitializationErrorString());
  }
  return {};
}

}  // namespace krpc::internal
