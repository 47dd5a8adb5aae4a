#pragma once

#include <krpc/fwd.h>
#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace krpc {
namespace internal {
struct RemoteUserParts;
}

// Who is at the other end of a connection, and how that is known. Immutable, so any thread may read it.
class RemoteUser {
 public:
  // Spelled as in Kudu. UNAUTHENTICATED means that the caller showed no credentials: unless it has a unix_uid(), its
  // name was taken on trust.
  enum Method { UNAUTHENTICATED, KERBEROS, AUTHN_TOKEN, CLIENT_CERT };  // AUTHN_TOKEN covers JWTs.

  RemoteUser() = default;
  explicit RemoteUser(std::string username, Method method = UNAUTHENTICATED, std::optional<std::string> principal = {})
      : username_(std::move(username)), method_(method), principal_(std::move(principal)) {}

  const std::string& username() const { return username_; }
  Method authenticated_by() const { return method_; }
  const std::optional<std::string>& principal() const { return principal_; }

  // Null unless the caller showed a certificate that the server trusts, whether or not that is what names the user.
  // Include <krpc/certificate.h>.
  const Certificate* certificate() const { return certificate_.get(); }

  // Set if the kernel named the user, as it does on a Unix socket.
  std::optional<uid_t> unix_uid() const { return unix_uid_; }

 private:
  friend struct internal::RemoteUserParts;

  std::string username_;
  Method method_ = UNAUTHENTICATED;
  std::optional<std::string> principal_;
  std::shared_ptr<const Certificate> certificate_;
  std::optional<uid_t> unix_uid_;
};

}  // namespace krpc
