#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/result.h>
#include <sys/types.h>
#include <sys/uio.h>

#include <chrono>
#include <optional>
#include <span>

#include "io/descriptor.h"

namespace krpc::internal {

// A stream socket that blocks only where a method says so. One thread may read while another writes.
class KRPC_EXPORT Socket : public Descriptor {
 public:
  enum class Waiting {
    kNone,
    kOneTick,  // Of the kernel's timer, or two: some 4 to 20 ms. It saves the system call that a poll would take.
  };

  using Descriptor::Descriptor;
  Socket(Socket&&) noexcept = default;
  Socket& operator=(Socket&&) noexcept = default;
  // Closing alone would leave it open for as long as a forked child has a copy.
  ~Socket() {
    if (valid()) ShutDown();
  }

  // If it is not valid(), errno says why.
  static Socket Create(int family);

  // False if the process is out of descriptors.
  static bool CanBeCreated();

  // Begins to connect to a numeric or Unix address. The first Write tells how that went.
  static Result<Socket> Connect(const Address& address);

  void SetOption(int level, int option, int value) const;

  // Turns off Nagle's delay and sets the keepalive, where 0 is none. Does nothing to a Unix socket.
  void ConfigureTcp(std::chrono::seconds keepalive) const;
  // For a peer on this machine, where there is no congestion to control. BBR would still pace each packet, on a timer.
  void StopPacing() const;
  // The kernel does not probe while it has bytes in flight, and resends those for a quarter of an hour. This gives them
  // only as long as the probes would take, or `at_least`. It also ends a connection whose peer takes no bytes for that
  // long.
  void LimitUnacknowledgedTime(std::chrono::seconds keepalive, Duration at_least = {}) const;

  // Each gives the bytes moved, which is 0 if it would have to wait. The end of the stream is a failure.
  Result<size_t> Read(std::span<iovec> into, Waiting waiting = Waiting::kNone) const;
  Result<size_t> Write(std::span<iovec> from) const;

  // Lets Read wait, once the socket has connected. False if it cannot.
  bool AllowWaiting() const;
  // Blocks until the socket can be read, giving true, or for `longest`.
  bool WaitReadable(Duration longest) const;

  size_t unread_bytes() const;
  bool PeerHasClosed() const;
  bool HasUnsentBytes() const;

  void ShutDownWriting() const;
  // Also makes a reader see the end of the stream, once it has read what has arrived.
  void ShutDown() const;

  Address LocalAddress() const;
  Address PeerAddress() const;
  // The user at the other end of a Unix socket.
  std::optional<uid_t> PeerUid() const;
};

}  // namespace krpc::internal
