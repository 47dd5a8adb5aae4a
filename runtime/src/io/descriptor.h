#pragma once

#include <krpc/export.h>
#include <krpc/result.h>

#include <utility>

namespace krpc::internal {

// Owns a file descriptor.
class KRPC_EXPORT Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int fd() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

  // For one that is new: whether the process has used seven eighths of the descriptors that it may have. The kernel
  // always gives the lowest number that is free.
  bool IsAmongTheLast() const;

 private:
  int fd_ = -1;
};

// Lets any thread end another's wait in poll or epoll.
class KRPC_EXPORT Doorbell : public Descriptor {
 public:
  using Descriptor::Descriptor;

  static Result<Doorbell> Create();

  void Ring() const;
  void Clear() const;
};

}  // namespace krpc::internal
