#include "io/listening_socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <string>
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

// Gives -1 after a failure, and errno says why.
int OptionOf(int descriptor, int option) {
  int value = 0;
  socklen_t size = sizeof(value);
  return getsockopt(descriptor, SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

// Empty if a server can accept on it.
std::string WhyUnfit(int descriptor) {
  const int family = OptionOf(descriptor, SO_DOMAIN);
  if (family < 0) return errno == EBADF ? "it is not open" : "it is not a socket";
  if ((family != AF_INET && family != AF_INET6 && family != AF_UNIX) || OptionOf(descriptor, SO_TYPE) != SOCK_STREAM) {
    return "it is not a TCP or Unix stream socket";
  }
  return OptionOf(descriptor, SO_ACCEPTCONN) == 1 ? "" : "it is not listening; with systemd, set Accept=no";
}

}  // namespace

Result<ListeningSocket> ListeningSocket::Open(const Address& address) {
  const Result<SocketAddress> raw = SocketAddress::From(address);
  if (!raw.ok()) return raw.status();
  Socket socket = Socket::Create(raw->family());
  if (BindAndListen(socket, address, *raw)) return ListeningSocket(std::move(socket), /*is_shared=*/false);
  const int cause = errno;
  return SystemError("cannot listen on " + address.ToString(), cause);
}

Result<std::vector<ListeningSocket>> ListeningSocket::OpenAll(const std::vector<Address>& addresses) {
  for (int tries = 1;; ++tries) {
    Result<std::vector<ListeningSocket>> sockets = OpenAllOnce(addresses);
    const bool any_port = !addresses.front().is_unix() && addresses.front().port() == 0;
    if (sockets.status().posix_code() != EADDRINUSE || !any_port || tries == kTriesForAFreePort) return sockets;
  }
}

Result<std::vector<ListeningSocket>> ListeningSocket::OpenAllOnce(const std::vector<Address>& addresses) {
  std::vector<ListeningSocket> sockets;
  Status lacking;
  for (const Address& given : addresses) {
    const Address address = sockets.empty() ? given : Address(given.host(), sockets.front().address().port());
    if (std::ranges::count(sockets, address, &ListeningSocket::address) > 0) continue;
    Result<ListeningSocket> socket = Open(address);
    const int cause = socket.status().posix_code();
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

Result<ListeningSocket> ListeningSocket::Share(int descriptor) {
  const std::string what = "cannot listen on descriptor " + std::to_string(descriptor);
  if (const std::string why = WhyUnfit(descriptor); !why.empty()) return Status::InvalidArgument(what + ": " + why);
  if (fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK) != 0) return SystemError(what, errno);
  Socket duplicate(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!duplicate.valid()) return SystemError(what, errno);
  return ListeningSocket(std::move(duplicate), /*is_shared=*/true);
}

ListeningSocket::ListeningSocket(Socket socket, bool is_shared)
    : socket_(std::move(socket)), address_(socket_.LocalAddress()), is_shared_(is_shared) {
  struct stat made {};
  if (is_shared || !NamesAFile(address_) || lstat(address_.path().c_str(), &made) != 0) return;
  std::error_code ignored;
  file_ = {std::filesystem::absolute(address_.path(), ignored), made.st_dev, made.st_ino};
}

// The socket is still open here, and so the number of its inode cannot have gone to another file.
ListeningSocket::~ListeningSocket() {
  if (is_shared_) {
    const Descriptor only_closed = std::move(socket_);  // A Socket would shut it down for all who have it.
    return;
  }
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
