#pragma once

#include <krpc/clock.h>
#include <krpc/fwd.h>
#include <krpc/metadata.h>
#include <krpc/sidecar.h>

#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <type_traits>
#include <vector>

namespace krpc {

inline constexpr Duration kDefaultCallTimeout = std::chrono::seconds(30);

// Settings for one call, as in `proxy.Add(request, {.timeout = 2s})`. They own nothing. What they point to is read
// before the proxy's method returns, except where a comment says otherwise.
struct CallOptions {
  // The call ends at the earlier of these, or after kDefaultCallTimeout if neither is set. kNoTimeout or kNoDeadline
  // lifts the limit. A handler passes on its caller's with `{.deadline = context->GetClientDeadline()}`.
  // A stream has no limit unless one is set.
  std::optional<TimeLimit> timeout{};
  std::optional<TimePoint> deadline{};

  // A stream fails with TimedOut once no message has moved for this long, either way.
  TimeLimit idle_timeout = kNoTimeout;

  // Sent with the request. The handler gets them by their positions here.
  std::span<const Sidecar> sidecars{};

  // Receives the sidecars of the response when the result is delivered, and must last until then.
  std::vector<Sidecar>* response_sidecars = nullptr;

  // The call is refused unless Service::SupportsFeature accepts each of these.
  std::span<const uint32_t> required_features{};

  // For methods with `track_rpc_result`; see RequestTracker.
  const RequestId* request_id = nullptr;

  // The handler finds it in RpcContext::metadata.
  std::span<const MetadataEntry> metadata{};

  // A stop request cancels the call. Many calls may share a token.
  const std::stop_token* stop_token = nullptr;

  // Where the callback runs or the coroutine resumes. Null means an I/O thread for a callback, and for a task its own
  // executor. Must outlast the call.
  Executor* executor = nullptr;

  // Receives the metadata of the response or the server's error when the result is delivered, and must last until then.
  std::vector<MetadataEntry>* response_metadata = nullptr;

  // What Balancing::kByKey or an AddressRule chooses an address by, and what a leader is remembered for. It is not
  // sent.
  std::string_view key{};
};

// GCC 12 destroys the members of a braced temporary twice when it stands in a co_await expression.
static_assert(std::is_trivially_destructible_v<CallOptions>);

}  // namespace krpc
