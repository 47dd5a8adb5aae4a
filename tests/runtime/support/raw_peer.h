// Peers that a test scripts byte by byte. They block, and throw if they fail or wait too long.
#pragma once

#include <krpc/address.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "support/raw_frame.h"
#include "support/raw_tls.h"

namespace krpc::test {

// More than the kernel holds between the runtime and a raw peer that is not reading.
inline constexpr size_t kMoreThanSocketsHold = size_t{12} << 20;

class RawSocket {
 public:
  // Not yet connected.
  RawSocket();
  explicit RawSocket(int fd);
  RawSocket(RawSocket&& other) noexcept : fd_(std::exchange(other.fd_, -1)), tls_(std::move(other.tls_)) {}
  ~RawSocket() { Close(); }

  // To a port on 127.0.0.1.
  static RawSocket Connected(const Address& server);
  static RawSocket Negotiated(const Address& server);
  void Connect(const Address& server) const;
  void Negotiate();
  void NegotiateAsServer(bool has_streams = false);

  void Send(std::string_view bytes) const { SendSealed(Seal(bytes)); }
  // What goes on the wire for `bytes`.
  std::string Seal(std::string_view bytes) const;
  void SendSealed(std::string_view bytes) const;

  std::string Receive(size_t size) const;
  RawFrame ReceiveFrame() const;
  void WaitUntilReadable() const;
  // Gives all that comes before the peer closes.
  std::string ReceiveUntilClosed() const;

  void Close();
  int fd() const { return fd_; }

 private:
  ssize_t ReceiveSome(char* into, size_t size, bool peek = false) const;
  std::string ReceiveFlight() const;
  void StartEncrypting(std::unique_ptr<RawTls> tls);

  int fd_;
  std::unique_ptr<RawTls> tls_;
};

// Listens on a free port of 127.0.0.1.
class RawServer {
 public:
  RawServer();

  const Address& address() const { return address_; }
  RawSocket Accept() const;
  RawSocket AcceptAndNegotiate() const;

 private:
  RawSocket socket_;
  Address address_;
};

// Holds a port of 127.0.0.1 that refuses connections.
class DeadPort {
 public:
  DeadPort();

  const Address& address() const { return address_; }
  // Lets a server that sets SO_REUSEADDR listen here. The kernel still gives the port to nobody else.
  void Lend() const;

 private:
  RawSocket socket_;
  Address address_;
};

}  // namespace krpc::test
