// Setting a server up, and routing its calls.
#include "server/server_core.h"

#include <glog/logging.h>
#include <krpc/resolver.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/user_code.h"
#include "framing/error_body.h"
#include "net/socket_address.h"
#include "server/server_connection.h"

namespace krpc::internal {
namespace {

// The result tracker keeps a client id for an hour.
constexpr size_t kMaxClientIdBytes = 256;

ServerOptions WithoutThreads(ServerOptions options) {
  options.io_threads = nullptr;  // A context that outlives the server must not keep the threads running.
  return options;
}

Result<std::shared_ptr<const ServerPolicy>> CheckAndLoad(const ServerOptions& options) {
  KRPC_RETURN_IF_ERROR(CheckFrameLimit(options.max_frame_bytes));
  if (std::min(options.handshake_timeout, options.stall_timeout) <= Duration::zero()) {
    return Status::InvalidArgument("handshake_timeout and stall_timeout must be positive");
  }
  if (std::min({options.max_memory_bytes, options.max_memory_bytes_per_connection, options.max_calls_per_connection,
                options.max_connections}) == 0) {
    return Status::InvalidArgument(
        "max_memory_bytes, max_memory_bytes_per_connection, max_calls_per_connection and max_connections must be "
        "positive");
  }
  return ServerPolicy::Load(options.security);
}

Result<std::vector<ListeningSocket>> Listen(const Address& address, const ServerPolicy& policy) {
  KRPC_RETURN_IF_ERROR(address.status());
  const Result<std::vector<Address>> all = HasHostName(address) ? Resolver().Resolve(address) : std::vector{address};
  if (!all.ok()) return all.status();
  for (const Address& each : *all) KRPC_RETURN_IF_ERROR(policy.CheckCanListen(each));
  return ListeningSocket::OpenAll(*all);
}

ServerCore::Route Refusal(RpcErrorCode code, const Status& reason, std::span<const uint32_t> features = {}) {
  return {nullptr, ErrorBody(code, reason, features)};
}

}  // namespace

ServerCore::ServerCore(ServerOptions options, std::shared_ptr<LoopGroup> loops)
    : options_(WithoutThreads(std::move(options))),
      loops_(std::move(loops)),
      policy_(CheckAndLoad(options_)),
      unusable_(loops_->status().ok() ? policy_.status().Prepend("bad ServerOptions") : loops_->status()),
      buffers_(std::make_shared<BufferPool>(options_.max_memory_bytes)),
      results_(options_.result_tracker, loops_->Now()) {}

void ServerCore::AddService(std::shared_ptr<Service> service, const ServiceOptions& options) {
  Result<std::unique_ptr<ServiceHost>> host = ServiceHost::Create(std::move(service), options, loops_->clock());
  const std::lock_guard lock(mutex_);
  if (state_ != State::kSettingUp) {
    LOG(ERROR) << "AddService was called after Start or Shutdown, so the service is not served";
    return;
  }
  Status mistake = host.status();
  if (host.ok()) {
    const std::string name = (*host)->name();
    if (!hosts_.try_emplace(name, std::move(*host)).second) mistake = Status::AlreadyPresent(name + " was added twice");
  }
  if (first_mistake_.ok()) first_mistake_ = mistake;
}

Status ServerCore::CheckCanStart() const {
  const std::lock_guard lock(mutex_);
  return CheckCanStartLocked();
}

Status ServerCore::CheckCanStartLocked() const {
  KRPC_RETURN_IF_ERROR(unusable_);
  if (state_ == State::kServing) return Status::IllegalState("the server has started already");
  if (state_ == State::kStopping) return Status::IllegalState("the server has shut down");
  return first_mistake_;
}

Status ServerCore::Bind(const Address& address) {
  KRPC_RETURN_IF_ERROR(unusable_);
  Result<std::vector<ListeningSocket>> sockets = Listen(address, *policy());
  if (!sockets.ok()) return sockets.status();
  const std::lock_guard lock(mutex_);
  if (state_ == State::kStopping) return Status::IllegalState("the server has shut down");
  for (ListeningSocket& socket : *sockets) {
    addresses_.push_back(socket.address());
    listeners_.push_back(std::make_shared<Listener>(loops_->NextLoop(), std::move(socket),
                                                    [this](Socket accepted) { OnAccepted(std::move(accepted)); }));
    listeners_.back()->Start();
  }
  return {};
}

Status ServerCore::Start() {
  const std::lock_guard lock(mutex_);
  KRPC_RETURN_IF_ERROR(CheckCanStartLocked());
  if (listeners_.empty()) return Status::IllegalState("the server has no address; call Bind, or give one to Start");
  for (const auto& [name, host] : hosts_) KRPC_RETURN_IF_ERROR(host->Start());
  started_ = true;
  state_ = State::kServing;
  return {};
}

std::vector<Address> ServerCore::addresses() const {
  const std::lock_guard lock(mutex_);
  return addresses_;
}

std::vector<std::string> ServerCore::service_names() const {
  std::vector<std::string> names;
  const std::lock_guard lock(mutex_);
  names.reserve(hosts_.size());
  for (const auto& [name, host] : hosts_) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

Status ServerCore::ReloadCertificates(const TlsOptions* replacement) {
  KRPC_RETURN_IF_ERROR(unusable_);
  return policy_.Reload(replacement);
}

void ServerCore::OnAccepted(Socket socket) {
  const std::lock_guard lock(mutex_);
  if (connections_.size() >= options_.max_connections) {
    LOG_EVERY_T(WARNING, 10) << "refusing connections: " << connections_.size()
                             << " are open (ServerOptions::max_connections)";
    return;
  }
  const auto connection = std::make_shared<ServerConnection>(shared_from_this(), loops_->NextLoop());
  connections_.insert(connection);
  connection->Start(std::move(socket));
}

void ServerCore::ForgetConnection(const std::shared_ptr<ServerConnection>& connection) {
  const std::lock_guard lock(mutex_);
  connections_.erase(connection);
  if (connections_.empty()) drain_progress_.notify_all();
}

ServerCore::Route ServerCore::AdmitCall(const wire::RequestHeader& header, RpcErrorCode stopping_code) {
  // Counted before the state is read, so that a drain either sees this call or is seen by it.
  ++open_calls_;
  Route route = FindRoute(header, stopping_code);
  if (route.method == nullptr) CallSettled();
  return route;
}

void ServerCore::CallSettled() {
  if (--open_calls_ > 0 || state_ != State::kStopping) return;
  const std::lock_guard lock(mutex_);
  drain_progress_.notify_all();
}

size_t ServerCore::ReplaceBytesOffBudget(size_t before, size_t wanted) {
  const size_t total = bytes_off_budget_ += wanted - before;
  if (total <= options_.max_memory_bytes) return wanted;
  bytes_off_budget_ -= wanted;
  return 0;
}

ServerCore::Route ServerCore::FindRoute(const wire::RequestHeader& header, RpcErrorCode stopping_code) const {
  const State state = state_;
  if (state == State::kSettingUp) {
    return Refusal(RpcErrorCode::kUnavailable, Status::ServiceUnavailable("the server has not started"));
  }
  if (state == State::kStopping) {
    return Refusal(stopping_code, Status::ServiceUnavailable("the server is shutting down"));
  }
  const wire::RequestHeader::Method& names = header.remote_method();
  const auto found = hosts_.find(names.service_name());
  if (found == hosts_.end()) {
    return Refusal(RpcErrorCode::kNoSuchService,
                   Status::NotFound("there is no service " + Quoted(names.service_name())));
  }
  ServiceHost& host = *found->second;

  if (header.request_id().client_id().size() > kMaxClientIdBytes) {
    return Refusal(RpcErrorCode::kInvalidRequest, Status::InvalidArgument("the request's client id is over 256 bytes"));
  }

  const Status metadata =
      CheckMetadata(header.metadata(), [](const auto& it) { return it.key().size() + it.value().size(); });
  if (!metadata.ok()) return Refusal(RpcErrorCode::kInvalidRequest, metadata);

  std::vector<uint32_t> unsupported;
  for (const uint32_t feature : header.required_feature_flags()) {
    bool supported = false;
    RunLoggingExceptions("SupportsFeature", [&] { supported = host.service().SupportsFeature(feature); });
    if (!supported) unsupported.push_back(feature);
  }
  if (!unsupported.empty()) {
    const Status reason =
        Status::NotSupported(host.name() + " lacks required feature " + std::to_string(unsupported[0]));
    return Refusal(RpcErrorCode::kInvalidRequest, reason, unsupported);
  }

  HostedMethod* const method = host.FindMethod(names.method_name());
  if (method == nullptr) {
    return Refusal(RpcErrorCode::kNoSuchMethod,
                   Status::InvalidArgument(host.name() + " has no method " + Quoted(names.method_name())));
  }
  if (method->abandoned_bytes.load(std::memory_order_relaxed) > options_.max_memory_bytes / 8) {
    return Refusal(RpcErrorCode::kServerTooBusy,
                   Status::ServiceUnavailable(method->name + " has left too many calls unanswered whose callers have "
                                                             "gone (an eighth of ServerOptions::max_memory_bytes)"));
  }
  return {method};
}

bool ServerCore::HasReservedRoom(const wire::RequestHeader& header, size_t bytes) const {
  const HostedMethod* const method = FindRoute(header, RpcErrorCode::kUnavailable).method;
  if (method == nullptr || !method->host->pool().HasReservedRoom(*method, bytes)) return false;
  // Frames that are arriving, and calls that are held, do not take up the room. So the excess needs a limit of its own,
  // above the one frame by which others may have passed the budget.
  const size_t in_use = buffers_->bytes_in_use();
  const size_t excess = in_use - std::min(in_use, options_.max_memory_bytes);
  return excess - std::min(excess, options_.max_frame_bytes) < method->options.reserved_bytes;
}

}  // namespace krpc::internal
