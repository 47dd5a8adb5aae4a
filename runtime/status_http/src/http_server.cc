#include "http_server.h"

#include <krpc/resolver.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <memory>

#include "base/text.h"
#include "base/thread.h"
#include "base/time.h"
#include "base/user_code.h"
#include "io/subnets.h"

namespace krpc::internal {
namespace {

// For a request's line and headers, and the headers of its response.
constexpr size_t kBytesPerConnection = size_t{32} << 10;

constexpr std::array<std::pair<const char*, const char*>, 5> kCommonHeaders = {{
    {"Allow", "GET, HEAD"},
    {"Cache-Control", "no-store"},
    {"Connection", "close"},
    {"Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
}};

Result<std::vector<ListeningSocket>> Listen(const Address& address, bool loopback_only) {
  if (address.is_unix()) return Status::NotSupported("a status server cannot listen on a Unix socket");
  Result<std::vector<Address>> all = Resolver().Resolve(address);
  KRPC_RETURN_IF_ERROR(all.status());
  if (loopback_only && !std::ranges::all_of(*all, IsLoopback)) {
    return Status::InvalidArgument(
        address.ToString() +
        " is not a loopback address, and anyone who reaches it could read the status pages. Listen on 127.0.0.1, "
        "behind a proxy that authenticates if others need them, or else set "
        "StatusServerOptions::allow_unauthenticated");
  }
  // It starts at one address only, so IPv6's wildcard stands for both families.
  if (all->front().host() == "::") all->emplace_back("0.0.0.0", address.port());
  return ListeningSocket::OpenAll(*all);
}

std::string_view ValueOf(MHD_Connection* connection, MHD_ValueKind kind, const char* name) {
  const char* const value = MHD_lookup_connection_value(connection, kind, name);
  return value != nullptr ? value : "";
}

MHD_Result SendResponse(MHD_Connection* connection, HttpResponse response) {
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> message(
      MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY),
      &MHD_destroy_response);
  if (message == nullptr) return MHD_NO;
  MHD_add_response_header(message.get(), "Content-Type", std::string(response.content_type).c_str());
  for (const auto& [name, value] : kCommonHeaders) MHD_add_response_header(message.get(), name, value);
  return MHD_queue_response(connection, response.status, message.get());
}

}  // namespace

HttpServer::~HttpServer() {
  if (thread_.joinable()) {
    stop_.Ring();
    thread_.join();
  }
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

Status HttpServer::Start(const Address& address, bool loopback_only) {
  Result<Doorbell> stop = Doorbell::Create();
  KRPC_RETURN_IF_ERROR(stop.status());
  stop_ = *std::move(stop);
  Result<std::vector<ListeningSocket>> listeners = Listen(address, loopback_only);
  KRPC_RETURN_IF_ERROR(listeners.status());
  listeners_ = std::move(*listeners);
  address_ = listeners_.front().address();
  // It could listen on only one socket, and a name may have several addresses.
  daemon_ = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, nullptr, nullptr, &OnRequest, this,  //
                             MHD_OPTION_CONNECTION_LIMIT, static_cast<unsigned>(max_connections_),
                             MHD_OPTION_CONNECTION_MEMORY_LIMIT, kBytesPerConnection,  //
                             MHD_OPTION_NOTIFY_CONNECTION, &OnConnection, this, MHD_OPTION_END);
  if (daemon_ == nullptr) return SystemError("cannot start libmicrohttpd", errno);
  Result<std::thread> thread = StartThread("krpc-status", [this] { Run(); });
  KRPC_RETURN_IF_ERROR(thread.status());
  thread_ = std::move(*thread);
  return {};
}

void HttpServer::Run() {
  const int events = MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
  std::vector<pollfd> watched{{stop_.fd(), POLLIN, 0}, {events, POLLIN, 0}};
  const size_t first_listener = watched.size();
  for (const ListeningSocket& listener : listeners_) watched.push_back({listener.fd(), POLLIN, 0});
  // At the limit, newcomers wait in the kernel's queue.
  const auto has_room = [this] { return deadlines_.size() < max_connections_; };
  while (watched[0].revents == 0) {
    for (size_t i = first_listener; i < watched.size(); ++i) {
      if (std::exchange(watched[i].revents, 0) != 0 && has_room()) Accept(watched[i].fd);
    }
    MHD_run(daemon_);
    const int until_due = EndOverdueConnections();
    // With no time-outs of its own, it asks for one only when it has work left.
    MHD_UNSIGNED_LONG_LONG unused = 0;
    const bool run_again = MHD_get_timeout(daemon_, &unused) == MHD_YES;
    poll(watched.data(), has_room() ? watched.size() : first_listener, run_again ? 0 : until_due);
  }
}

void HttpServer::Accept(int listener) {
  sockaddr_storage storage{};
  auto* const peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  const int accepted = accept4(listener, peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (accepted >= 0) {
    MHD_add_connection(daemon_, accepted, peer, size);  // It closes the socket, also after a failure.
  } else if (errno != EAGAIN) {
    // Out of descriptors, most likely. The socket stays readable, so without a pause the thread would spin.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

int HttpServer::EndOverdueConnections() {
  const TimePoint now = RealNow();
  TimePoint next = kNoDeadline;
  for (auto& [connection, deadline] : deadlines_) {
    if (deadline <= now) {
      shutdown(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, SHUT_RDWR);
      deadline = kNoDeadline;
    }
    next = std::min(next, deadline);
  }
  if (next == kNoDeadline) return -1;
  return static_cast<int>(std::min<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(next - now).count(), INT_MAX));
}

void HttpServer::OnConnection(void* self, MHD_Connection* connection, void** /*state*/,
                              MHD_ConnectionNotificationCode event) {
  HttpServer& server = *static_cast<HttpServer*>(self);
  if (event == MHD_CONNECTION_NOTIFY_STARTED) {
    server.deadlines_[connection] = After(RealNow(), server.timeout_);
  } else {
    server.deadlines_.erase(connection);
  }
}

// It answers as soon as it has the headers, so no body is ever read.
MHD_Result HttpServer::OnRequest(void* self, MHD_Connection* connection, const char* path, const char* method,
                                 const char* /*version*/, const char* /*upload*/, size_t* /*upload_size*/,
                                 void** /*state*/) {
  if (std::string_view(method) != "GET" && std::string_view(method) != "HEAD") {
    return SendResponse(connection, {MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.\n"});
  }
  const HttpRequest request{path, ValueOf(connection, MHD_HEADER_KIND, "Host"),
                            ValueOf(connection, MHD_HEADER_KIND, "Accept"),
                            ValueOf(connection, MHD_GET_ARGUMENT_KIND, "format")};
  return SendResponse(connection, static_cast<HttpServer*>(self)->Handle(request));
}

HttpResponse HttpServer::Handle(const HttpRequest& request) {
  const TimePoint start = RealNow();
  HttpResponse response;
  try {
    response = handler_(request);
  } catch (...) {
    response = {MHD_HTTP_INTERNAL_SERVER_ERROR, HideCurrentException("Making the page").message() + ".\n"};
  }
  // No peer is to blame for the time that this took.
  const Duration taken = RealNow() - start;
  for (auto& [connection, deadline] : deadlines_) deadline = After(deadline, taken);
  return response;
}

}  // namespace krpc::internal
