// A client's certificate, and rules that name a user from it.
#pragma once

#include <krpc/export.h>
#include <krpc/result.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace krpc {

using WallTime = std::chrono::system_clock::time_point;

// A certificate that one of the server's authorities vouches for.
struct Certificate {
  // As in "UID=alice,O=Example" (RFC 2253).
  std::string subject{};

  // The subject's CN and UID. Each is empty unless the subject has exactly one.
  std::string common_name{};
  std::string uid{};

  // Its subject alternative names.
  std::vector<std::string> dns_names{};
  std::vector<std::string> uris{};

  // The earliest end among it and the authorities above it.
  WallTime expires{};

  // The whole certificate in DER, which OpenSSL's d2i_X509 reads.
  std::string der{};
};

// Gives the name of a certificate's user, or the reason why it names none, which the client is told.
// Runs off the I/O threads, so it may block, and on several threads at once. It must own what it uses.
using CertificateRule = std::function<Result<std::string>(const Certificate&)>;

// Ready-made rules. The first is Kudu's, and the default. The last gives the whole ID, as in
// "spiffe://example.org/db", and wants it to be the certificate's only URI, as SPIFFE does.
KRPC_EXPORT Result<std::string> UserFromUid(const Certificate& certificate);
KRPC_EXPORT Result<std::string> UserFromCommonName(const Certificate& certificate);
KRPC_EXPORT Result<std::string> UserFromSpiffeUri(const Certificate& certificate);

}  // namespace krpc
