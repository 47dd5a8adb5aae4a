// Reaches the sockets that the runtime holds in this process.
#pragma once

#include <cstdint>

#include "support/raw_peer.h"

namespace krpc::test {

// Finds one end of an open TCP connection by its two ports, or gives -1.
int SocketBetween(uint16_t local_port, uint16_t peer_port);
int OtherEndOf(const RawSocket& socket);

int SocketOption(int fd, int level, int option);
void SetSocketOption(int fd, int level, int option, int value);

// Returns once all that has arrived at `fd` has been read from it.
void WaitUntilDrained(int fd);

}  // namespace krpc::test
