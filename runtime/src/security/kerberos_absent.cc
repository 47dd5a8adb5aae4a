// Stands in for kerberos.cc where Cyrus SASL or MIT Kerberos was not found.
#include "security/kerberos.h"

namespace krpc::internal {
namespace {

Status BuiltWithoutKerberos() { return Status::NotSupported("KRPC was built without Kerberos (KRPC_WITH_KERBEROS)"); }

}  // namespace

Result<std::unique_ptr<KerberosSession>> KerberosSession::ForClient(const ClientSecurity& /*security*/,
                                                                    const std::string& /*host*/) {
  return BuiltWithoutKerberos();
}

Result<std::unique_ptr<KerberosSession>> KerberosSession::ForServer(const ServerSecurity& /*security*/) {
  return BuiltWithoutKerberos();
}

}  // namespace krpc::internal
