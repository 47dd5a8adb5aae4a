#include "harness/sockets.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

namespace krpc_bench {
namespace {

struct SocketAddress {
  SocketAddress(uint16_t port, const std::string& unix_name) {
    if (unix_name.empty()) {
      tcp = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    } else {
      local = {.sun_family = AF_UNIX, .sun_path = {}};
      size = offsetof(sockaddr_un, sun_path) + 1 + unix_name.copy(&local.sun_path[1], sizeof local.sun_path - 1);
    }
  }

  union {
    sockaddr any;
    sockaddr_in tcp;
    sockaddr_un local;
  };
  socklen_t size = sizeof tcp;
};

// The sockets that a listener accepts inherit its TCP_NODELAY.
int OpenSocket(const SocketAddress& address) {
  const int opened = Check(socket(address.any.sa_family, SOCK_STREAM, 0), "socket");
  const int on = 1;
  if (address.any.sa_family == AF_INET)
    Check(setsockopt(opened, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  return opened;
}

}  // namespace

Listener Listen(const std::string& unix_name) {
  SocketAddress address(0, unix_name);
  const int listener = OpenSocket(address);
  Check(bind(listener, &address.any, address.size), "bind");
  Check(listen(listener, SOMAXCONN), "listen");
  Check(getsockname(listener, &address.any, &address.size), "getsockname");
  return {listener, unix_name.empty() ? ntohs(address.tcp.sin_port) : uint16_t{0}};
}

int Accept(const Listener& listener) { return Check(accept(listener.socket, nullptr, nullptr), "accept"); }

int Connect(uint16_t port, const std::string& unix_name) {
  const SocketAddress address(port, unix_name);
  const int connected = OpenSocket(address);
  Check(connect(connected, &address.any, address.size), "connect");
  return connected;
}

}  // namespace krpc_bench
