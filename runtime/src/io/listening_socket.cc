#include "io/listening_socket.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/text.h"
#include "io/socket_address.h"

namespace krpc::internal {
namespace {

// The kernel picks a port that is free at the first address, and it may be taken at another.
constexpr int kTriesForAFreePort = 20;

bool NamesAFile(const Address& address) { return address.is_unix() && !address.path().starts_with('@'); }

bool IsAbandonedSocketFile(const Address& address, const SocketAddress& raw) {
  struct stat file {};
  if (!NamesAFile(address) || lstat(address.path().c_str(), &file) != 0 || !S_ISSOCK(file.st_mode)) return false;
  const Socket probe = Socket::Create(AF_UNIX);
  return probe.valid() && connect(probe.fd(), raw.get(), raw.size) != 0 && errno == ECONNREFUSED;
}

// On failure, errno says why.
bool BindAndListen(const Socket& socket, const Address& address, const SocketAddress& raw) {
  if (!socket.valid()) return false;
  socket.SetOption(SOL_SOCKET, SO_REUSEADDR, 1);
  // Whatever the system's default, so that 0.0.0.0 and [::] can be bound on one port.
  if (raw.family() == AF_INET6) socket.SetOption(IPPROTO_IPV6, IPV6_V6ONLY, 1);
  if (IsAbandonedSocketFile(address, raw)) unlink(address.path().c_str());
  return bind(socket.fd(), raw.get(), raw.size) == 0 && listen(socket.fd(), SOMAXCONN) == 0;
}

}  // namespace

Result<ListeningSocket> ListeningSocket::Open(const Address& address, int& cause) {
  cause = 0;
  const Result<SocketAddress> raw = SocketAddress::From(address);
  if (!raw.ok()) return raw.status();
  Socket socket = Socket::Create(raw->family());
  if (BindAndListen(socket, address, *raw)) return ListeningSocket(std::move(socket));
  cause = errno;
  return SystemError("cannot listen on " + address.ToString(), cause);
}

Result<std::vector<ListeningSocket>> ListeningSocket::OpenAll(const std::vector<Address>& addresses) {
  for (int tries = 1;; ++tries) {
    int cause = 0;
    Result<std::vector<ListeningSocket>> sockets = OpenAllOnce(addresses, cause);
    const bool any_port = !addresses.front().is_unix() && addresses.front().port() == 0;
    if (sockets.ok() || cause != EADDRINUSE || !any_port || tries == kTriesForAFreePort) return sockets;
  }
}

Result<std::vector<ListeningSocket>> ListeningSocket::OpenAllOnce(const std::vector<Address>& addresses, int& cause) {
  std::vector<ListeningSocket> sockets;
  Status lacking;
  for (const Address& given : addresses) {
    const Address address = sockets.empty() ? given : Address(given.host(), sockets.front().address().port());
    if (std::ranges::count(sockets, address, &ListeningSocket::address) > 0) continue;
    Result<ListeningSocket> socket = Open(address, cause);
    if (socket.ok()) {
      sockets.push_back(std::move(*socket));
    } else if (cause != EADDRNOTAVAIL && cause != EAFNOSUPPORT) {
      return socket.status();
    } else if (lacking.ok()) {
      lacking = socket.status();
    }
  }
  if (sockets.empty()) return lacking;
  return sockets;
}

ListeningSocket::ListeningSocket(Socket socket) : socket_(std::move(socket)), address_(socket_.LocalAddress()) {
  struct stat made {};
  if (!NamesAFile(address_) || lstat(address_.path().c_str(), &made) != 0) return;
  std::error_code ignored;
  file_ = {std::filesystem::absolute(address_.path(), ignored), made.st_dev, made.st_ino};
}

// The socket is still open here, and so the number of its inode cannot have gone to another file.
ListeningSocket::~ListeningSocket() {
  struct stat found {};
  if (socket_.valid() && lstat(file_.path.c_str(), &found) == 0 && found.st_dev == file_.device &&
      found.st_ino == file_.inode) {
    unlink(file_.path.c_str());
  }
}

Result<Socket> ListeningSocket::Accept() const {
  Socket accepted(accept4(fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (accepted.valid() || errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return accepted;
  return SystemError("cannot accept a connection", errno);
}

}  // namespace krpc::internal
