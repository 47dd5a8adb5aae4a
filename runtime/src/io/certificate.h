// Reading X.509 certificates.
#pragma once

#include <krpc/certificate.h>
#include <openssl/types.h>

#include <optional>
#include <string>

namespace krpc::internal {

// What cannot be read is left empty.
Certificate ReadCertificate(const X509* certificate);

WallTime EndOf(const X509* certificate);

// The Kerberos principal that Kudu's certificates carry in an extension.
std::optional<std::string> PrincipalOf(const X509* certificate);

}  // namespace krpc::internal
