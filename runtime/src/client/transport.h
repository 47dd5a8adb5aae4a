#pragma once

#include <krpc/proxy.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "call/head.h"
#include "call/outbound.h"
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
};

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
  StoredRequest(const OutboundRequest& request, bool blocking);
  StoredRequest(const StoredRequest&) = delete;
  StoredRequest& operator=(const StoredRequest&) = delete;

  // It refers to this object.
  OutboundRequest Get(TimePoint now) const;

  size_t bytes() const { return request_.bytes; }

  // For a call that has ended, so that its caller finds them released.
  void DropSidecars() { sidecars_.clear(); }

  std::optional<RequestId> request_id;

 private:
  OutboundRequest request_;
  std::vector<Sidecar> sidecars_;
  const std::vector<uint32_t> required_features_;
  const std::vector<MetadataEntry> metadata_;
  Block small_message_;
  Sidecar large_message_;
};

}  // namespace krpc::internal
