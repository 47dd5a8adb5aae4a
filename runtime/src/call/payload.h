#pragma once

#include <krpc/export.h>
#include <krpc/result.h>
#include <krpc/sidecar.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "call/buffer.h"

namespace google::protobuf {
class MessageLite;
}

namespace krpc::internal {

// The body of a received frame: a serialized message, then sidecars.
class KRPC_EXPORT Payload {
 public:
  Payload() = default;
  // The offsets have been checked against the body.
  Payload(Buffer body, std::span<const uint32_t> sidecar_offsets);
  // Copies `message`.
  Payload(std::shared_ptr<BufferPool> pool, std::string_view message, std::vector<Sidecar> sidecars);

  std::string_view message() const { return message_; }
  const std::vector<Sidecar>& sidecars() const { return sidecars_; }
  size_t size() const { return size_; }

  // Where the frame counts, and for how much when it arrived.
  BufferPool& pool() const { return *pool_; }
  size_t bytes_counted() const { return bytes_counted_; }

  // Once the message has been parsed, so that it is not in memory twice. Gives the bytes freed, which go on counting
  // for what was made from them. Sidecars keep the whole frame, so with them none are freed.
  size_t DropMessage() {
    const size_t freed = body_.size();
    message_ = {};
    body_.Empty();
    return freed;
  }

  // Call DropMessage first.
  void DropSidecars() { std::vector<Sidecar>().swap(sidecars_); }

  Result<Sidecar> GetSidecar(int index) const;

 private:
  Buffer body_;  // Empty if there are sidecars, which then own it together.
  BufferPool* pool_ = nullptr;
  size_t bytes_counted_ = 0;
  size_t size_ = 0;
  std::string_view message_;
  std::vector<Sidecar> sidecars_;
};

// For Kudu's forms of GetInboundSidecar.
Status MoveTo(Result<Sidecar> found, Sidecar* sidecar);

// Corruption, with the cause, unless `bytes` are a whole `message`. It is also refused, unparsed, if it would take more
// memory than both 1 GiB and 20 times its size. That cannot be known of a lite message.
Status ParseMessage(std::string_view bytes, google::protobuf::MessageLite* message);

// For a caller that has bounded the memory itself.
Status ParseMessageWithoutLimit(std::string_view bytes, google::protobuf::MessageLite* message);

// The status for a `message` that one of protobuf's ParsePartial methods has read from `bytes`, returning `parsed`.
Status OutcomeOfParsing(bool parsed, std::string_view bytes, const google::protobuf::MessageLite& message);

}  // namespace krpc::internal
