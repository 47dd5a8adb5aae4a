#include "io/socket.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string_view>

#include "base/text.h"
#include "base/time.h"
#include "io/simulated_network.h"
#include "io/socket_address.h"

namespace krpc::internal {
namespace {

constexpr int kKeepaliveProbes = 10;
constexpr int kSecondsBetweenProbes = 3;
constexpr std::chrono::seconds kLongestKeepalive{32767};  // The kernel's limit.

msghdr MessageOf(std::span<iovec> pieces) {
  msghdr message{};
  message.msg_iov = pieces.data();
  message.msg_iovlen = pieces.size();
  return message;
}

Result<size_t> NothingMovedOrError(const char* what) {
  if (errno == EAGAIN || errno == EINTR) return size_t{0};
  return SystemError(what, errno);
}

}  // namespace

Socket Socket::Create(int family) { return Socket(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }

bool Socket::CanBeCreated() { return Create(AF_UNIX).valid(); }

Result<Socket> Socket::Connect(const Address& address) {
  const Result<SocketAddress> raw = SocketAddress::From(address);
  if (!raw.ok()) return raw.status();
  Socket socket = Create(raw->family());
  if (!socket.valid()) return SystemError("cannot create a socket", errno);
  if (connect(socket.fd(), raw->get(), raw->size) != 0 && errno != EINPROGRESS) {
    return SystemError("cannot reach the peer", errno);
  }
  return socket;
}

void Socket::SetOption(int level, int option, int value) const {
  setsockopt(fd(), level, option, &value, sizeof(value));
}

void Socket::ConfigureTcp(std::chrono::seconds keepalive) const {
  SetOption(IPPROTO_TCP, TCP_NODELAY, 1);
  if (keepalive.count() <= 0) return;
  SetOption(SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(std::min(keepalive, kLongestKeepalive).count()));
  SetOption(IPPROTO_TCP, TCP_KEEPINTVL, kSecondsBetweenProbes);
  SetOption(IPPROTO_TCP, TCP_KEEPCNT, kKeepaliveProbes);
}

void Socket::StopPacing() const {
  constexpr std::string_view kAlwaysAllowed = "reno";
  setsockopt(fd(), IPPROTO_TCP, TCP_CONGESTION, kAlwaysAllowed.data(), kAlwaysAllowed.size());
}

void Socket::LimitUnacknowledgedTime(std::chrono::seconds keepalive, Duration at_least) const {
  if (keepalive.count() <= 0) return;
  const std::chrono::milliseconds limit =
      std::max(std::min(keepalive, kLongestKeepalive) + kKeepaliveProbes * std::chrono::seconds(kSecondsBetweenProbes),
               std::min(WholeSeconds(at_least), kLongestKeepalive));
  SetOption(IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(limit.count()));
}

Result<size_t> Socket::Read(std::span<iovec> into, Waiting waiting) const {
  const int flags = waiting == Waiting::kNone ? MSG_DONTWAIT : 0;
  msghdr message = MessageOf(into);
  const ssize_t bytes =
      into.size() == 1 ? recv(fd(), into[0].iov_base, into[0].iov_len, flags) : recvmsg(fd(), &message, flags);
  if (bytes > 0) return static_cast<size_t>(bytes);
  if (bytes == 0) return PeerClosed();
  return NothingMovedOrError("lost the connection");
}

Result<size_t> Socket::Write(std::span<iovec> from) const {
  const msghdr message = MessageOf(from);
  constexpr int kFlags = MSG_NOSIGNAL | MSG_DONTWAIT;
  const ssize_t bytes =
      from.size() == 1 ? send(fd(), from[0].iov_base, from[0].iov_len, kFlags) : sendmsg(fd(), &message, kFlags);
  if (bytes >= 0) return static_cast<size_t>(bytes);
  return NothingMovedOrError("cannot reach the peer");
}

bool Socket::AllowWaiting() const {
  const timeval shortest{0, 1};  // The kernel rounds it up to a tick.
  return setsockopt(fd(), SOL_SOCKET, SO_RCVTIMEO, &shortest, sizeof(shortest)) == 0 && fcntl(fd(), F_SETFL, 0) == 0;
}

bool Socket::WaitReadable(Duration longest) const {
  pollfd watched{fd(), POLLIN, 0};
  const timespec limit = ToTimespec(longest);
  return ppoll(&watched, 1, &limit, nullptr) > 0;
}

size_t Socket::unread_bytes() const {
  int bytes = 0;
  return ioctl(fd(), SIOCINQ, &bytes) == 0 ? bytes : 0;
}

bool Socket::PeerHasClosed() const {
  pollfd watched{fd(), POLLRDHUP, 0};
  return poll(&watched, 1, 0) > 0;
}

bool Socket::HasUnsentBytes() const {
  int bytes = 0;
  return ioctl(fd(), SIOCOUTQNSD, &bytes) == 0 && bytes > 0;
}

void Socket::ShutDownWriting() const { shutdown(fd(), SHUT_WR); }

void Socket::ShutDown() const { shutdown(fd(), SHUT_RDWR); }

Address Socket::LocalAddress() const {
  SocketAddress raw;
  return getsockname(fd(), raw.get(), &raw.size) == 0 ? raw.ToAddress() : Address();
}

Address Socket::PeerAddress() const {
  SocketAddress raw;
  return getpeername(fd(), raw.get(), &raw.size) == 0 ? raw.ToAddress() : Address();
}

std::optional<uid_t> Socket::PeerUid() const {
  ucred peer{};
  socklen_t size = sizeof(peer);
  const Address local = LocalAddress();
  if (!local.is_unix()) return std::nullopt;
  // No user has this number, so a failure lets nobody pass for another.
  if (getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return static_cast<uid_t>(-1);
  if (peer.pid == getpid() && local.path().starts_with("@" + std::string(kSimulatedNetworkPrefix))) return std::nullopt;
  return peer.uid;
}

}  // namespace krpc::internal
