#include "io/descriptor.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.h"

namespace krpc::internal {

Descriptor::~Descriptor() {
  if (valid()) close(fd_);
}

bool Descriptor::IsAmongTheLast() const {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(fd_) >= limit.rlim_cur - limit.rlim_cur / 8;
}

Result<Doorbell> Doorbell::Create() {
  Doorbell doorbell(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!doorbell.valid()) return SystemError("cannot create an eventfd", errno);
  return doorbell;
}

void Doorbell::Ring() const { eventfd_write(fd(), 1); }

void Doorbell::Clear() const {
  eventfd_t rings = 0;
  eventfd_read(fd(), &rings);
}

}  // namespace krpc::internal
