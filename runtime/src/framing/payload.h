#pragma once

#include <krpc/result.h>
#include <krpc/sidecar.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "framing/buffer.h"

namespace google::protobuf {
class MessageLite;
}

namespace krpc::internal {

// The body of a received frame: a serialized message, then sidecars.
class Payload {
 public:
  Payload() = default;
  // The offsets have been checked against the body.
  Payload(Buffer body, std::span<const uint32_t> sidecar_offsets);
  // Copies `message`.
  Payload(std::shared_ptr<BufferPool> pool, std::string_view message, std::vector<Sidecar> sidecars);

  std::string_view message() const { return message_; }
  const std::vector<Sidecar>& sidecars() const { return sidecars_; }
  size_t size() const { return size_; }

  // Once the message has been parsed, so that it is not in memory twice.
  void DropMessage() {
    message_ = {};
    body_.Empty();
  }

  Result<Sidecar> GetSidecar(int index) const;

 private:
  Buffer body_;  // Empty if there are sidecars, which then own it together.
  size_t size_ = 0;
  std::string_view message_;
  std::vector<Sidecar> sidecars_;
};

// For Kudu's forms of GetInboundSidecar.
Status MoveTo(Result<Sidecar> found, Sidecar* sidecar);

// Corruption, with the cause, unless `bytes` are a whole `message`.
Status ParseMessage(std::string_view bytes, google::protobuf::MessageLite* message);

}  // namespace krpc::internal
