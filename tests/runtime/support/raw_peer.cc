#include "support/raw_peer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "support/events.h"

namespace krpc::test {
namespace {

ssize_t Checked(ssize_t result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::system_category(), std::string("a raw peer cannot ") + what);
  return result;
}

sockaddr_in Loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

Address BindToFreePort(const RawSocket& socket) {
  sockaddr_in raw = Loopback(0);
  socklen_t size = sizeof(raw);
  Checked(bind(socket.fd(), reinterpret_cast<sockaddr*>(&raw), size), "bind");
  Checked(getsockname(socket.fd(), reinterpret_cast<sockaddr*>(&raw), &size), "find its port");
  return {"127.0.0.1", ntohs(raw.sin_port)};
}

}  // namespace

RawSocket::RawSocket() : RawSocket(static_cast<int>(Checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open"))) {}

RawSocket::RawSocket(int fd) : fd_(fd) {
  const timeval patience{kPatience.count(), 0};
  const int buffer_bytes = 128 << 10;
  const int on = 1;
  setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  setsockopt(fd_, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
  setsockopt(fd_, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof(buffer_bytes));
  setsockopt(fd_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

RawSocket RawSocket::Connected(const Address& server) {
  RawSocket socket;
  socket.Connect(server);
  return socket;
}

RawSocket RawSocket::Negotiated(const Address& server) {
  RawSocket socket = Connected(server);
  socket.Negotiate();
  return socket;
}

void RawSocket::Connect(const Address& server) const {
  const sockaddr_in raw = Loopback(server.port());
  Checked(connect(fd_, reinterpret_cast<const sockaddr*>(&raw), sizeof(raw)), "connect");
}

void RawSocket::Negotiate() {
  Send(std::string(kHello) + OfferFrame(encrypt_everything));
  ReceiveFrame();
  if (encrypt_everything) {
    auto tls = std::make_unique<RawTls>(RawTls::Side::kClient);
    Send(ClientFlightFrame(tls->Handshake("")));
    Send(ClientFlightFrame(tls->Handshake(ReceiveFlight())));
    StartEncrypting(std::move(tls));
  }
  Send(InitiateFrame({"\0raw\0", 5}) + ContextFrame());
  ReceiveFrame();
}

void RawSocket::NegotiateAsServer(bool has_streams) {
  Receive(kHello.size());
  ReceiveFrame();
  Send(ChoiceFrame(encrypt_everything, has_streams));
  if (encrypt_everything) {
    auto tls = std::make_unique<RawTls>(RawTls::Side::kServer);
    Send(ServerFlightFrame(tls->Handshake(ReceiveFlight())));
    tls->Handshake(ReceiveFlight());
    StartEncrypting(std::move(tls));
  }
  ReceiveFrame();
  Send(SuccessFrame());
  ReceiveFrame();
}

std::string RawSocket::ReceiveFlight() const { return StringsIn(ReceiveFrame().body, 5).at(0); }

void RawSocket::StartEncrypting(std::unique_ptr<RawTls> tls) {
  tls_ = std::move(tls);
  tls_->ReadFrom(fd_);
}

std::string RawSocket::Seal(std::string_view bytes) const { return tls_ ? tls_->Encrypt(bytes) : std::string(bytes); }

ssize_t RawSocket::ReceiveSome(char* into, size_t size, bool peek) const {
  return tls_ ? tls_->Receive(into, size, peek) : recv(fd_, into, size, peek ? MSG_PEEK : 0);
}

void RawSocket::SendSealed(std::string_view bytes) const {
  while (!bytes.empty()) bytes.remove_prefix(Checked(send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL), "send"));
}

std::string RawSocket::Receive(size_t size) const {
  std::string bytes(size, '\0');
  for (size_t at = 0; at < size;) {
    const ssize_t received = Checked(ReceiveSome(bytes.data() + at, size - at), "receive");
    if (received == 0) throw std::runtime_error("a raw peer's connection was closed");
    at += received;
  }
  return bytes;
}

RawFrame RawSocket::ReceiveFrame() const {
  size_t size = 0;
  for (const char byte : Receive(4)) size = size << 8 | static_cast<uint8_t>(byte);
  return RawFrame::Parse(Receive(size));
}

void RawSocket::WaitUntilReadable() const {
  char byte = 0;
  Checked(ReceiveSome(&byte, 1, /*peek=*/true), "wait for a byte");
}

std::string RawSocket::ReceiveUntilClosed() const {
  std::string bytes;
  std::array<char, 16384> piece{};
  while (true) {
    const ssize_t received = ReceiveSome(piece.data(), piece.size());
    if (received == 0 || (received < 0 && errno == ECONNRESET)) return bytes;
    bytes.append(piece.data(), Checked(received, "see its connection close"));
  }
}

void RawSocket::Close() {
  if (fd_ >= 0) close(std::exchange(fd_, -1));
}

RawServer::RawServer() : address_(BindToFreePort(socket_)) { Checked(listen(socket_.fd(), SOMAXCONN), "listen"); }

RawSocket RawServer::Accept() const {
  return RawSocket(static_cast<int>(Checked(accept4(socket_.fd(), nullptr, nullptr, SOCK_CLOEXEC), "accept")));
}

RawSocket RawServer::AcceptAndNegotiate() const {
  RawSocket socket = Accept();
  socket.NegotiateAsServer();
  return socket;
}

DeadPort::DeadPort() : address_(BindToFreePort(socket_)) {}

void DeadPort::Lend() const {
  const int on = 1;
  Checked(setsockopt(socket_.fd(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "lend its port");
}

}  // namespace krpc::test
