#pragma once

#include <krpc/proxy.h>

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "call/head.h"
#include "call/outbound.h"
#include "call/request_history.h"
#include "call/sink.h"

namespace krpc::internal {

// A call that has been checked against the limits on size. It refers to what it was made from.
struct OutboundRequest {
  RequestHead head;
  MessageRef message;  // Measured.
  std::span<const Sidecar> sidecars;
  size_t bytes;  // Of those two.
  Repeatable repeatable;
  TimePoint now;
  Duration timeout;                      // What the deadline was made from, for messages.
  const CallOptions* options = nullptr;  // As the caller gave them. Null once the request has been stored.
  std::string_view key{};                // See CallOptions.
  // What it refers to lasts until the call is complete, so to store it needs no copy.
  bool lasts = false;
  // The Peer::endpoint_id of the call's last attempt, or 0. Whoever chooses an address avoids that, and sets it.
  std::atomic<uint64_t>* last_endpoint = nullptr;
};

// For an exactly-once request that may have run: the Peer::endpoint_id of the only server that can know its result.
inline std::optional<uint64_t> EndpointThatKnows(const OutboundRequest& request) {
  const RequestId* const id = request.head.request_id;
  return id != nullptr && id->history != nullptr ? id->history->endpoint_id() : std::nullopt;
}

// Carries calls somewhere, or to another transport. Any thread may call it.
class Transport {
 public:
  virtual ~Transport() = default;

  // Completes `sink`, here or later. What `request` refers to lasts until this returns or the call is complete.
  virtual void Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) = 0;
};

// A request that outlasts Transport::Start.
class StoredRequest {
 public:
  // A blocking caller's message lasts as long as its call, so that is not copied.
  StoredRequest(const OutboundRequest& request, bool blocking, const std::shared_ptr<BufferPool>& buffers);
  StoredRequest(const StoredRequest&) = delete;
  StoredRequest& operator=(const StoredRequest&) = delete;

  // It refers to this object.
  OutboundRequest Get(TimePoint now) const {
    OutboundRequest request = request_;
    request.now = now;
    return request;
  }

  const OutboundRequest& as_given() const { return request_; }
  size_t bytes() const { return request_.bytes; }

  // For a call that has ended, so that its caller finds them released.
  void DropSidecars() {
    if (extras_ != nullptr) extras_->sidecars.clear();
  }

  // Null if the request has none, or `lasts`.
  RequestId* request_id() { return extras_ != nullptr && extras_->request_id ? &*extras_->request_id : nullptr; }
  void set_request_id(RequestId id) { request_.head.request_id = &extras().request_id.emplace(std::move(id)); }

 private:
  // What most calls do without.
  struct Extras {
    std::vector<Sidecar> sidecars;
    std::vector<uint32_t> required_features;
    std::vector<MetadataEntry> metadata;
    std::optional<RequestId> request_id;
    Sidecar large_message;
  };

  Extras& extras() { return extras_ != nullptr ? *extras_ : *(extras_ = std::make_unique<Extras>()); }

  OutboundRequest request_;
  Block small_message_;
  Block key_;
  std::unique_ptr<Extras> extras_;
};

}  // namespace krpc::internal
