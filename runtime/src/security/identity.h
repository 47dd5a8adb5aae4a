// Naming the user behind a client's credentials, on any wire. What asks the application may block.
#pragma once

#include <krpc/remote_user.h>
#include <krpc/security.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/user_code.h"
#include "security/sasl.h"
#include "security/unix_user.h"

namespace krpc::internal {

struct RemoteUserParts {
  static RemoteUser OfUnixUser(uid_t uid) {
    RemoteUser user(NameOfUnixUser(uid));
    user.unix_uid_ = uid;
    return user;
  }

  static RemoteUser WithCertificate(RemoteUser user, std::shared_ptr<const Certificate> certificate) {
    user.certificate_ = std::move(certificate);
    return user;
  }
};

// `function` gives a user's name.
template <typename Function>
Result<std::string> AskApplication(std::string_view culprit, const Function& function) try {
  Result<std::string> name = function();
  if (name.ok()) KRPC_RETURN_IF_ERROR(CheckUserName(*name));
  return name;
} catch (...) {
  return HideCurrentException(culprit);
}

inline Result<std::string> Identify(Authenticator& authenticator, std::string_view token, WallTime& expires) {
  return AskApplication("the authenticator", [&] {
    Result<std::string> name = authenticator.Authenticate(token);
    if (name.ok()) expires = authenticator.ExpiryOf(token);
    return name;
  });
}

inline Result<std::string> Identify(const CertificateRule& rule, const Certificate& certificate) {
  return AskApplication("user_from_certificate", [&] { return rule ? rule(certificate) : UserFromUid(certificate); });
}

}  // namespace krpc::internal
