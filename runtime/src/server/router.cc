#include "server/router.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/user_code.h"

namespace krpc::internal {
namespace {

// The result tracker keeps a client id for an hour.
constexpr size_t kMaxClientIdBytes = 256;

Router::Route Refusal(RpcErrorCode code, const Status& reason, std::span<const uint32_t> features = {}) {
  return {nullptr, MakeError(code, reason, features)};
}

std::vector<uint32_t> UnsupportedFeatures(const ServiceHost& host, std::span<const uint32_t> required) {
  std::vector<uint32_t> unsupported;
  for (const uint32_t feature : required) {
    const ApplicationCode running("SupportsFeature", host.name());
    bool supported = false;
    RunLoggingExceptions("SupportsFeature", [&] { supported = host.service().SupportsFeature(feature); });
    if (!supported) unsupported.push_back(feature);
  }
  return unsupported;
}

const char* Describe(Streaming kind) {
  if (kind == Streaming::kRequests) return "a stream of requests";
  if (kind == Streaming::kResponses) return "a stream of responses";
  return kind == Streaming::kBoth ? "a stream each way" : "no stream";
}

}  // namespace

Status Router::Add(std::unique_ptr<ServiceHost> host) {
  const std::string name = host->name();
  return hosts_.try_emplace(name, std::move(host)).second ? Status()
                                                          : Status::AlreadyPresent(name + " was added twice");
}

std::vector<std::string> Router::service_names() const {
  std::vector<std::string> names;
  names.reserve(hosts_.size());
  for (const auto& [name, host] : hosts_) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

HostedMethod* Router::Find(std::string_view service, std::string_view method) const {
  const auto host = hosts_.find(service);
  return host == hosts_.end() ? nullptr : host->second->FindMethod(method);
}

Router::Route Router::Resolve(const RequestHead& head, HostedMethod* likely) const {
  const bool is_likely = likely != nullptr && likely->name == head.method && likely->host->name() == head.service;
  ServiceHost* host = is_likely ? likely->host : nullptr;
  if (host == nullptr) {
    const auto found = hosts_.find(head.service);
    if (found == hosts_.end()) {
      return Refusal(RpcErrorCode::kNoSuchService, Status::NotFound("there is no service " + Quoted(head.service)));
    }
    host = found->second.get();
  }

  if (head.request_id != nullptr && head.request_id->client_id.size() > kMaxClientIdBytes) {
    return Refusal(RpcErrorCode::kInvalidRequest, Status::InvalidArgument("the request's client id is over 256 bytes"));
  }
  if (const Status metadata = CheckMetadata(head.metadata); !metadata.ok()) {
    return Refusal(RpcErrorCode::kInvalidRequest, metadata);
  }
  if (const std::vector<uint32_t> lacking = UnsupportedFeatures(*host, head.required_features); !lacking.empty()) {
    const Status reason = Status::NotSupported(host->name() + " lacks required feature " + std::to_string(lacking[0]));
    return Refusal(RpcErrorCode::kInvalidRequest, reason, lacking);
  }

  HostedMethod* const method = is_likely ? likely : host->FindMethod(head.method);
  if (method == nullptr) {
    return Refusal(RpcErrorCode::kNoSuchMethod,
                   Status::InvalidArgument(host->name() + " has no method " + Quoted(head.method)));
  }
  if (head.streaming != method->spec.streaming) {
    return Refusal(RpcErrorCode::kInvalidRequest,
                   Status::NotSupported(host->name() + "." + method->name + " has " + Describe(method->spec.streaming) +
                                        ", and was called with " + Describe(head.streaming)));
  }
  if (method->abandoned_bytes.load(std::memory_order_relaxed) > most_abandoned_bytes_) {
    return Refusal(RpcErrorCode::kServerTooBusy,
                   Status::ServiceUnavailable(method->name + " has left too many calls unanswered whose callers have "
                                                             "gone (an eighth of ServerOptions::max_memory_bytes)"));
  }
  return {method};
}

}  // namespace krpc::internal
