#pragma once

#include <krpc/result.h>

#include <string>
#include <string_view>
#include <utility>

namespace krpc::testing::internal {

// Owns a file descriptor, or nothing.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  bool is_open() const { return fd_ >= 0; }
  int fd() const { return fd_; }

 private:
  int fd_ = -1;
};

// A NetworkError with the text of errno.
Status LastError(std::string_view action);

// These give non-blocking sockets in the abstract namespace; `name` has no leading "@" or zero. A socket that is not
// open means that nobody is listening, or that nobody is waiting to be accepted.
Result<Descriptor> ListenAt(const std::string& name);
Result<Descriptor> ConnectTo(const std::string& name);
Result<Descriptor> AcceptFrom(const Descriptor& listener);

}  // namespace krpc::testing::internal
