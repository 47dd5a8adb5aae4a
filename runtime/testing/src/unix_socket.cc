#include "unix_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>

#include "base/text.h"

namespace krpc::testing::internal {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

// Calls bind or connect.
bool UseName(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket, const std::string& name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const size_t size = name.copy(&address.sun_path[1], sizeof(address.sun_path) - 1);
  return call(socket.fd(), reinterpret_cast<const sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + 1 + size) ==
         0;
}

}  // namespace

Status LastError(std::string_view action) {
  const int cause = errno;
  return krpc::internal::SystemError("the test network cannot " + std::string(action), cause);
}

Result<Descriptor> ListenAt(const std::string& name) {
  Descriptor listener(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  if (listener.valid() && UseName(&bind, listener, name) && listen(listener.fd(), SOMAXCONN) == 0) return listener;
  return LastError("listen");
}

Result<Descriptor> ConnectTo(const std::string& name) {
  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  if (connection.valid() && UseName(&connect, connection, name)) return connection;
  if (errno == ECONNREFUSED) return Descriptor();
  return LastError("connect");
}

Result<Descriptor> AcceptFrom(const Descriptor& listener) {
  Descriptor connection(accept4(listener.fd(), nullptr, nullptr, kSocketFlags));
  if (connection.valid() || errno == EAGAIN || errno == ECONNABORTED) return connection;
  return LastError("accept a connection");
}

}  // namespace krpc::testing::internal
