// Kerberos credentials for one connection. Cyrus SASL alone would take them from process-wide settings.
#pragma once

#include <gssapi/gssapi.h>
#include <krpc/security.h>

#include <memory>
#include <string>

#include "security/kerberos.h"

namespace krpc::internal {

using GssCredentials = std::shared_ptr<gss_cred_id_struct>;

Result<GssCredentials> AcquireClientCredentials(const ClientSecurity& security);
Result<GssCredentials> AcquireServerCredentials(const ServerSecurity& security);

// Reads the ticket in a client's first token, since Cyrus SASL tells neither its end nor its exact principal. The
// user's name comes from Kerberos's auth_to_local rules, or else is the whole principal.
Result<KerberosTicket> ReadTicket(const GssCredentials& server, std::string token);

}  // namespace krpc::internal
