#include <krpc/sidecar.h>

#include <algorithm>
#include <utility>

#include "base/user_code.h"

namespace krpc {

Sidecar Sidecar::FromString(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return Share(owner, owner->data(), owner->size());
}

Sidecar Sidecar::Share(std::shared_ptr<const void> owner, const void* data, size_t size) {
  Sidecar sidecar = Borrow(data, size);
  sidecar.owner_ = std::move(owner);
  return sidecar;
}

Sidecar Sidecar::Wrap(const void* data, size_t size, std::function<void()> release) {
  auto deleter = [release = std::move(release)](const void* /*data*/) {
    if (release) internal::RunLoggingExceptions("a sidecar's release callback", release);
  };
  return Share(std::shared_ptr<const void>(data, std::move(deleter)), data, size);
}

Sidecar Sidecar::Borrow(const void* data, size_t size) {
  Sidecar sidecar;
  sidecar.data_ = static_cast<const char*>(data);
  sidecar.size_ = size;
  return sidecar;
}

Sidecar Sidecar::Slice(size_t offset, size_t size) const {
  const std::string_view part = view().substr(std::min(offset, size_), size);
  return Share(owner_, part.data(), part.size());
}

}  // namespace krpc
