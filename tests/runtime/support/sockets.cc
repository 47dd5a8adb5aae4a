#include "support/sockets.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <filesystem>

#include "support/events.h"

namespace krpc::test {
namespace {

uint16_t PortOf(int fd, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_in name{};
  socklen_t size = sizeof(name);
  const bool is_tcp = get_name(fd, reinterpret_cast<sockaddr*>(&name), &size) == 0 && name.sin_family == AF_INET;
  return is_tcp ? ntohs(name.sin_port) : 0;
}

}  // namespace

int SocketBetween(uint16_t local_port, uint16_t peer_port) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    if (PortOf(fd, &getsockname) == local_port && PortOf(fd, &getpeername) == peer_port) return fd;
  }
  return -1;
}

int OtherEndOf(const RawSocket& socket) {
  return SocketBetween(PortOf(socket.fd(), &getpeername), PortOf(socket.fd(), &getsockname));
}

int SocketOption(int fd, int level, int option) {
  int value = -1;
  socklen_t size = sizeof(value);
  getsockopt(fd, level, option, &value, &size);
  return value;
}

void SetSocketOption(int fd, int level, int option, int value) {
  EXPECT_EQ(setsockopt(fd, level, option, &value, sizeof(value)), 0);
}

void WaitUntilDrained(int fd) {
  WaitUntil("the runtime has read its socket", [fd] {
    int unread = 0;
    return ioctl(fd, FIONREAD, &unread) == 0 && unread == 0;
  });
}

}  // namespace krpc::test
