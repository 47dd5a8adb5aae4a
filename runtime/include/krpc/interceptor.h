// Hooks around every call of a client or server, for tracing, metrics, quotas and the like.
#pragma once

#include <krpc/fwd.h>
#include <krpc/metadata.h>
#include <krpc/status.h>

#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace google::protobuf {
class MessageLite;
}

namespace krpc {

// Gets the outcome of a call, once, just before the caller does. It runs on any thread, and must not block.
using CallObserver = std::function<void(const Status&)>;

// The same for the metadata that came with the answer, which is empty if none did.
using MetadataObserver = std::function<void(std::span<const MetadataEntry>)>;

// Gets what a call is answered with, before that is sent, and so may still call SetResponseMetadata. It runs on the
// thread that answers, and must not block.
using CallFinisher = std::function<void(RpcContext&, const Status&)>;

// A call that is about to be sent. What it refers to lasts only while the interceptor runs.
struct OutgoingCall {
  std::string_view service;
  std::string_view method;
  const Address& address;
  const google::protobuf::MessageLite& request;

  // What will be sent, beginning with CallOptions::metadata.
  std::vector<MetadataEntry> metadata{};

  // Add to these to learn how the call ends. The last added runs first.
  std::vector<CallObserver> observers{};

  // Add to these to see the metadata of the answer. They run just before `observers`.
  std::vector<MetadataObserver> metadata_observers{};
};

// A call whose request has been parsed, and whose authorization method and handler are about to run.
struct IncomingCall {
  RpcContext& context;  // For SetState and SetResponseMetadata too, but not to answer with.
  const google::protobuf::MessageLite& request;

  // Add to these to learn how the call is answered. They run on the thread that answers, the last added first, while
  // the context is still valid.
  std::vector<CallObserver> observers{};

  // These run before `observers`, and again the last added runs first.
  std::vector<CallFinisher> finishers{};
};

// Runs on the caller's thread, once however often the call is retried. A failure ends the call unsent.
using ClientInterceptor = std::function<Status(OutgoingCall&)>;

// Runs on the handler's thread. A failure refuses the call: NotAuthorized as kUnauthorized, ServiceUnavailable as
// kServerTooBusy, and any other as kInvalidRequest.
using ServerInterceptor = std::function<Status(IncomingCall&)>;

}  // namespace krpc
