// Kerberos credentials for one connection. Cyrus SASL alone would take them from process-wide settings.
#pragma once

#include <gssapi/gssapi.h>
#include <krpc/remote_user.h>
#include <krpc/security.h>

#include <memory>

namespace krpc::internal {

using GssCredentials = std::shared_ptr<gss_cred_id_struct>;

Result<GssCredentials> AcquireClientCredentials(const ClientSecurity& security);
Result<GssCredentials> AcquireServerCredentials(const ServerSecurity& security);

// The user's name comes from Kerberos's auth_to_local rules, or else is the principal's first component.
// Cyrus SASL leaves out the default realm, and this puts it back.
Result<RemoteUser> UserOfPrincipal(const std::string& name);

}  // namespace krpc::internal
