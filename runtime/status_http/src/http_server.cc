#include "http_server.h"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <memory>

#include "base/text.h"
#include "base/thread.h"
#include "base/time.h"
#include "base/user_code.h"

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

bool IsLoopback(const addrinfo& entry) {
  if (entry.ai_family == AF_INET) {
    return ntohl(reinterpret_cast<const sockaddr_in*>(entry.ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  const in6_addr& host = reinterpret_cast<const sockaddr_in6*>(entry.ai_addr)->sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&host) || (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[12] == IN_LOOPBACKNET);
}

// Gives a socket on the first address of the host that this machine has.
Result<int> OpenListeningSocket(const Address& address, bool loopback_only) {
  KRPC_RETURN_IF_ERROR(address.status());
  if (address.is_unix()) return Status::NotSupported("a status server cannot listen on a Unix socket");
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(address.host().c_str(), std::to_string(address.port()).c_str(), &hints, &list)) {
    return Status::NetworkError("cannot resolve " + address.host() + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(list, &freeaddrinfo);
  int cause = 0;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    if (loopback_only && !IsLoopback(*entry)) {
      return Status::InvalidArgument(
          address.ToString() +
          " is not a loopback address, and anyone who reaches it could read the status pages. Listen on 127.0.0.1, "
          "behind a proxy that authenticates if others need them, or else set "
          "StatusServerOptions::allow_unauthenticated");
    }
    const int fd = socket(entry->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    constexpr int kOn = 1;
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof(kOn)) == 0 &&
        bind(fd, entry->ai_addr, entry->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) {
      return fd;
    }
    cause = errno;
    if (fd >= 0) close(fd);
    // The name's other addresses may be free, but its callers would then reach one server or the other by chance.
    if (cause == EADDRINUSE) break;
  }
  return SystemError("cannot listen on " + address.ToString(), cause);
}

Address BoundAddress(int fd) {
  sockaddr_in6 storage{};  // The port has the same place in both families.
  auto* const bound = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> host{};
  if (getsockname(fd, bound, &size) != 0) return {};
  if (getnameinfo(bound, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) != 0) return {};
  return {host.data(), ntohs(storage.sin6_port)};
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
    eventfd_write(stop_event_, 1);
    thread_.join();
  }
  if (daemon_ != nullptr) {
    shutdown(listener_, SHUT_RDWR);  // Closing is not enough, if a forked child has a copy.
    MHD_stop_daemon(daemon_);
  }
  if (stop_event_ >= 0) close(stop_event_);
}

Status HttpServer::Start(const Address& address, bool loopback_only) {
  stop_event_ = eventfd(0, EFD_CLOEXEC);
  if (stop_event_ < 0) return SystemError("cannot make an event", errno);
  const Result<int> listener = OpenListeningSocket(address, loopback_only);
  KRPC_RETURN_IF_ERROR(listener.status());
  listener_ = *listener;
  address_ = BoundAddress(listener_);
  // It takes the socket. Only some versions close that after a failure, so we must not.
  daemon_ = MHD_start_daemon(MHD_USE_EPOLL, 0, nullptr, nullptr, &OnRequest, this,  //
                             MHD_OPTION_LISTEN_SOCKET, listener_,                   //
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
  std::array<pollfd, 2> watched{{{stop_event_, POLLIN, 0}, {events, POLLIN, 0}}};
  while (watched[0].revents == 0) {
    MHD_run(daemon_);
    const int until_due = EndOverdueConnections();
    // With no time-outs of its own, it asks for one only when it has work left. And after it has been at its limit of
    // connections, it listens again only on the run that follows a close.
    MHD_UNSIGNED_LONG_LONG unused = 0;
    const bool run_again = std::exchange(any_closed_, false) || MHD_get_timeout(daemon_, &unused) == MHD_YES;
    poll(watched.data(), watched.size(), run_again ? 0 : until_due);
  }
}

int HttpServer::EndOverdueConnections() {
  const TimePoint now = std::chrono::steady_clock::now();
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
    server.deadlines_[connection] = After(std::chrono::steady_clock::now(), server.timeout_);
  } else {
    server.deadlines_.erase(connection);
    server.any_closed_ = true;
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
  const TimePoint start = std::chrono::steady_clock::now();
  HttpResponse response;
  try {
    response = handler_(request);
  } catch (...) {
    response = {MHD_HTTP_INTERNAL_SERVER_ERROR, HideCurrentException("Making the page").message() + ".\n"};
  }
  // No peer is to blame for the time that this took.
  const Duration taken = std::chrono::steady_clock::now() - start;
  for (auto& [connection, deadline] : deadlines_) deadline = After(deadline, taken);
  return response;
}

}  // namespace krpc::internal
