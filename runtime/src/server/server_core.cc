#include "server/server_core.h"

#include <glog/logging.h>
#include <krpc/resolver.h>

#include <algorithm>
#include <utility>

#include "base/scope_guard.h"
#include "base/user_code.h"
#include "io/socket_address.h"
#include "server/method_executor.h"

namespace krpc::internal {
namespace {

ServerOptions WithoutThreads(ServerOptions options) {
  options.io_threads = nullptr;  // A context that outlives the server must not keep the threads running.
  return options;
}

Result<std::shared_ptr<const ServerPolicy>> CheckAndLoad(const ServerOptions& options) {
  KRPC_RETURN_IF_ERROR(CheckFrameLimit(options.max_frame_bytes));
  if (std::min({options.handshake_timeout, options.stall_timeout, options.idle_timeout}) <= Duration::zero()) {
    return Status::InvalidArgument("handshake_timeout, stall_timeout and idle_timeout must be positive");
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
  if (address.scheme() != Address::Scheme::kNone) {
    return Status::InvalidArgument("a server's address has no grpc:// or grpcs://; AddHttp makes it speak gRPC");
  }
  const Result<std::vector<Address>> all =
      HasHostName(address) || address.is_list() ? Resolver().Resolve(address) : std::vector{address};
  if (!all.ok()) return all.status();
  for (const Address& each : *all) KRPC_RETURN_IF_ERROR(policy.CheckCanListen(each));
  return ListeningSocket::OpenAll(*all);
}

}  // namespace

ServerCore::ServerCore(ServerOptions options, std::shared_ptr<LoopGroup> loops, Acceptor acceptor)
    : options_(WithoutThreads(std::move(options))),
      loops_(std::move(loops)),
      own_acceptor_(acceptor),
      policy_(CheckAndLoad(options_)),
      unusable_(loops_->status().ok() ? policy_.status().Prepend("bad ServerOptions") : loops_->status()),
      results_(options_.result_tracker, loops_->Now()) {}

void ServerCore::AddService(std::shared_ptr<Service> service, const ServiceOptions& options) {
  Result<std::unique_ptr<ServiceHost>> host = ServiceHost::Create(std::move(service), options, *loops_);
  const MutexLock lock(mutex_);
  if (state_ != State::kSettingUp) {
    LOG(ERROR) << "AddService was called after Start or Shutdown, so the service is not served";
    return;
  }
  const Status mistake = host.ok() ? router_.Add(std::move(*host)) : host.status();
  if (first_mistake_.ok()) first_mistake_ = mistake;
}

Status ServerCore::CheckCanStart() const {
  const MutexLock lock(mutex_);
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
  return sockets.ok() ? AddListeners(*sockets) : sockets.status();
}

Status ServerCore::BindToSocket(int descriptor) {
  KRPC_RETURN_IF_ERROR(unusable_);
  Result<ListeningSocket> socket = ListeningSocket::Share(descriptor);
  if (!socket.ok()) return socket.status();
  KRPC_RETURN_IF_ERROR(policy()->CheckCanListen(socket->address()));
  return AddListeners({&*socket, 1});
}

Status ServerCore::AddListeners(std::span<ListeningSocket> sockets) {
  const MutexLock lock(mutex_);
  if (state_ == State::kStopping) return Status::IllegalState("the server has shut down");
  for (ListeningSocket& socket : sockets) {
    // Callers may be waiting there already, and would be refused just before the server could have served them.
    const bool awaits_start = socket.is_shared() && state_ == State::kSettingUp;
    addresses_.push_back(socket.address());
    listeners_.push_back(std::make_shared<Listener>(
        loops_->NextLoop(), std::move(socket), [this](Result<Socket> accepted) { OnAccepted(std::move(accepted)); }));
    awaits_start ? listeners_awaiting_start_.push_back(listeners_.back()) : listeners_.back()->Start();
  }
  return {};
}

Status ServerCore::Start() {
  const MutexLock lock(mutex_);
  KRPC_RETURN_IF_ERROR(CheckCanStartLocked());
  if (listeners_.empty()) return Status::IllegalState("the server has no address; call Bind, or give one to Start");
  for (const auto& [name, host] : router_.hosts()) KRPC_RETURN_IF_ERROR(host->Start(this, loops_));
  started_ = true;
  state_ = State::kServing;
  for (const std::shared_ptr<Listener>& listener : std::exchange(listeners_awaiting_start_, {})) listener->Start();
  return {};
}

std::vector<Address> ServerCore::addresses() const {
  const MutexLock lock(mutex_);
  return addresses_;
}

std::vector<std::string> ServerCore::service_names() const {
  const MutexLock lock(mutex_);
  return router_.service_names();
}

std::vector<const HostedMethod*> ServerCore::methods() const {
  std::vector<const HostedMethod*> methods;
  const MutexLock lock(mutex_);
  for (const auto& [service, host] : router_.hosts()) {
    for (const auto& [name, method] : host->methods()) methods.push_back(&method);
  }
  return methods;
}

Status ServerCore::ReloadCertificates(const TlsOptions* replacement) {
  KRPC_RETURN_IF_ERROR(unusable_);
  return policy_.Reload(replacement);
}

void ServerCore::OnAccepted(Result<Socket> socket) {
  const TimePoint now = loops_->Now();
  // Two for each newcomer, so that the count falls.
  if (descriptors_.CallsForClosing(socket, sessions_.size()) && sessions_.CloseAnIdleOne(now)) {
    sessions_.CloseAnIdleOne(now);
  }
  if (!socket.ok()) return;
  if (!sessions_.MakeRoom(now)) {
    LOG_EVERY_T(WARNING, 10) << "refusing connections: " << options_.max_connections
                             << " are open, and none is idle (ServerOptions::max_connections)";
    return;
  }
  Adopt(acceptor_.load()({shared_from_this(), loops_->LeaseLoop(), std::move(*socket)}));
}

void ServerCore::Adopt(const std::shared_ptr<Session>& session) {
  sessions_.Add(session);
  const OnException forget([&] { Forget(*session); });
  session->Start();
}

void ServerCore::Forget(const Session& session) {
  sessions_.Remove(session);
  drain_->NoteProgress();
}

Router::Route ServerCore::Route(const RequestHead& head, RpcErrorCode stopping_code, HostedMethod* likely) const {
  const State state = state_;
  if (state == State::kServing) return router_.Resolve(head, likely);
  if (state == State::kSettingUp) {
    return {nullptr, MakeError(RpcErrorCode::kUnavailable, Status::ServiceUnavailable("the server has not started"))};
  }
  return {nullptr, MakeError(stopping_code, Status::ServiceUnavailable("the server is shutting down"))};
}

HostedMethod* ServerCore::FindMethod(const RequestHead& head) const {
  return state_ == State::kSettingUp ? nullptr : router_.Find(head.service, head.method);
}

bool ServerCore::HasReservedRoom(const RequestHead& head, size_t bytes) const {
  const HostedMethod* const method = FindMethod(head);
  return method != nullptr && method->host->pool().HasReservedRoom(*method, bytes) && MayOverdraw(*method, 0);
}

// Frames that are arriving, and calls that are held, do not take up the reserved room. So the excess needs a limit of
// its own, above the one frame by which others may have passed the budget.
bool ServerCore::MayOverdraw(const HostedMethod& method, size_t bytes) const {
  size_t excess = request_budget_->bytes_in_use();
  for (const size_t allowed : {bytes, options_.max_memory_bytes, options_.max_frame_bytes}) {
    excess -= std::min(excess, allowed);
  }
  return excess < method.options.reserved_bytes;
}

size_t ServerCore::ReplaceBytesOffBudget(size_t before, size_t wanted) {
  const size_t total = bytes_off_budget_ += wanted - before;
  if (total <= options_.max_memory_bytes) return wanted;
  bytes_off_budget_ -= wanted;
  return 0;
}

void ServerCore::MeasureRefusal(const RequestHead& head, size_t request_bytes, size_t response_bytes,
                                const Error& error) {
  if (!options_.collect_metrics) return;
  HostedMethod* const method = FindMethod(head);
  ServedMeter& meter = method != nullptr ? method->meter : other_calls_;
  meter.queue_time.Add(Duration::zero());
  meter.totals.AddBytes(request_bytes, response_bytes);
  meter.totals.AddError(StatusOf(error));
}

// Stopping waits for the loops and the handlers and runs Service::Shutdown, so it cannot run within any of them.
bool ServerCore::CanWaitHere() const {
  return !EventLoop::OnAnyLoop() && server_of_this_thread != this && ending_thread_ != std::this_thread::get_id();
}

bool ServerCore::Shutdown(TimePoint deadline, IoThreads& io) {
  MutexLock lock(mutex_);
  state_ = State::kStopping;
  drain_->Begin(deadline);
  if (!CanWaitHere()) {
    // Destroy joins this thread before `io` can go.
    if (!background_stop_.joinable()) background_stop_ = std::thread([this, &io] { Stop(io); });
    return false;
  }
  lock.Unlock();
  return Stop(io);
}

void ServerCore::Destroy(std::shared_ptr<IoThreads> io) {
  if (!CanWaitHere()) {
    state_ = State::kStopping;
    std::thread([self = shared_from_this(), io = std::move(io)]() mutable { self->Destroy(std::move(io)); }).detach();
    return;
  }
  Shutdown(TimePoint::min(), *io);
  {
    const MutexLock stop_lock(stop_mutex_);
    EndServicesLocked();
  }
  MutexLock lock(mutex_);
  std::thread background = std::move(background_stop_);  // No handler is left to start another.
  lock.Unlock();
  if (background.joinable()) background.join();
  for (const auto& [name, host] : router_.hosts()) host->Release();
}

bool ServerCore::Stop(IoThreads& io) {
  drain_->TellHandlers();
  const MutexLock stop_lock(stop_mutex_);
  if (drained_) return *drained_;

  MutexLock lock(mutex_);
  const std::vector<std::shared_ptr<Listener>> listeners = std::exchange(listeners_, {});
  listeners_awaiting_start_.clear();
  lock.Unlock();
  for (const std::shared_ptr<Listener>& listener : listeners) listener->Stop();
  for (const std::shared_ptr<Session>& session : sessions_.All()) session->AnnounceDrain();

  const bool answered = drain_->WaitUntil(io, [this] { return drain_->open_calls() == 0; });
  for (const auto& [name, host] : router_.hosts()) host->pool().Stop();

  ForEachSession(&Responder::CloseWhenFlushed);
  const bool flushed = drain_->WaitUntil(io, [this] { return sessions_.size() == 0; });
  ForEachSession(&Responder::CloseNow);
  authentication_pool_->Stop();

  // Otherwise a handler may still be running, and only the destructor waits for that.
  if (answered) EndServicesLocked();
  drained_ = answered && flushed;
  return answered && flushed;
}

void ServerCore::ForEachSession(void (Responder::*action)()) {
  for (const std::shared_ptr<Session>& session : sessions_.All()) ((*session).*action)();
  // Closing a connection that has nothing to send takes two turns of its loop, and the signals of a turn follow its
  // tasks.
  for (int turn = 0; turn < 3; ++turn) loops_->WaitForPostedTasks();
}

void ServerCore::EndServicesLocked() {
  if (std::exchange(services_ended_, true)) return;
  ending_thread_ = std::this_thread::get_id();
  for (const auto& [name, host] : router_.hosts()) {
    host->pool().WaitUntilIdle();
    if (started_) RunLoggingExceptions("Service::Shutdown", [&service = host->service()] { service.Shutdown(); });
    host->pool().Join();  // After that, as it may wake coroutines or wait for them.
  }
  ending_thread_ = std::thread::id();
}

}  // namespace krpc::internal
