#pragma once

#include <optional>
#include <string>
#include <utility>

namespace krpc {

// Who is at the other end of a connection, and how that is known.
class RemoteUser {
 public:
  // Spelled as in Kudu. UNAUTHENTICATED means that the caller's name was taken on trust.
  enum Method { UNAUTHENTICATED, KERBEROS, AUTHN_TOKEN, CLIENT_CERT };  // AUTHN_TOKEN covers JWTs.

  RemoteUser() = default;
  explicit RemoteUser(std::string username, Method method = UNAUTHENTICATED, std::optional<std::string> principal = {})
      : username_(std::move(username)), method_(method), principal_(std::move(principal)) {}

  const std::string& username() const { return username_; }
  Method authenticated_by() const { return method_; }
  const std::optional<std::string>& principal() const { return principal_; }

 private:
  std::string username_;
  Method method_ = UNAUTHENTICATED;
  std::optional<std::string> principal_;
};

}  // namespace krpc
