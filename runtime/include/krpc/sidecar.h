#pragma once

#include <krpc/export.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace krpc {

// The most sidecars that a request or response can carry.
inline constexpr size_t kMaxSidecars = 10'000;

// The first sidecar of a received request or response starts at a multiple of this.
inline constexpr size_t kSidecarAlignment = 64;

// Bytes that travel beside a message and are not copied into it. Copies of a Sidecar share the same bytes, which
// must not change, and which are released when the last copy has gone and they are no longer being sent.
// A received sidecar may be kept after its call, or sent on; it keeps the whole of its frame in memory.
// Many threads may read one at once.
class KRPC_EXPORT Sidecar {
 public:
  Sidecar() = default;

  // Takes over `bytes`.
  static Sidecar FromString(std::string bytes);

  // Keeps `owner` alive for as long as the bytes are needed.
  static Sidecar Share(std::shared_ptr<const void> owner, const void* data, size_t size);

  // Calls `release` once, on any thread, when the bytes are no longer needed. It must not block or throw.
  static Sidecar Wrap(const void* data, size_t size, std::function<void()> release);

  // Kudu's form: you keep the bytes alive until the call completes or, on a server, until Respond... returns.
  // Whatever is unsent by then is copied.
  static Sidecar Borrow(const void* data, size_t size);

  const char* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {data_, size_}; }
  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(data_, size_)); }
  bool borrowed() const { return owner_.use_count() == 0 && size_ > 0; }

  // A part that shares these bytes. A range that passes the end is cut short.
  Sidecar Slice(size_t offset, size_t size = std::string_view::npos) const;

 private:
  std::shared_ptr<const void> owner_;
  const char* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace krpc
