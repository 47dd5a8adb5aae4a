// Small aids for calling OpenSSL.
#pragma once

#include <krpc/result.h>

#include <memory>
#include <string>
#include <string_view>

namespace krpc::internal {

template <auto kFree>
struct FreeWith {
  void operator()(auto* object) const { kFree(object); }
};

// Owns an object of a C library.
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, FreeWith<kFree>>;

// "what: OpenSSL's reason", from the oldest error in this thread's queue, which it empties. Other code leaves errors
// there too, so call ERR_clear_error before the work that may fail.
Status OpenSslError(StatusCode code, std::string_view what);

Result<std::string> RandomBytes(size_t count);

inline const unsigned char* AsBytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
inline unsigned char* AsWritableBytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace krpc::internal
