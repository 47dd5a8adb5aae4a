#include "io/openssl.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/rand.h>

#include <system_error>

namespace krpc::internal {
namespace {

// Otherwise OpenSSL frees its tables in an atexit handler, while our threads are still using them. Only its first
// caller can prevent that, so this runs before the application's own initializers.
[[gnu::constructor(101)]] void KeepOpenSslUntilTheEnd() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

}  // namespace

Status OpenSslError(StatusCode code, std::string_view what) {
  const auto first = ERR_get_error();
  ERR_clear_error();
  std::string message(what);
  if (ERR_SYSTEM_ERROR(first)) {
    message += ": " + std::system_category().message(ERR_GET_REASON(first));
  } else if (const char* reason = ERR_reason_error_string(first)) {
    message += std::string(": ") + reason;
  }
  return {code, message};
}

Result<std::string> RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  ERR_clear_error();
  if (RAND_bytes(AsWritableBytes(bytes), static_cast<int>(count)) == 1) return bytes;
  return OpenSslError(StatusCode::kRuntimeError, "cannot get random bytes");
}

}  // namespace krpc::internal
