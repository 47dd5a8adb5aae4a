#include "security/gss_credentials.h"

#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "base/wall_time.h"
#include "io/openssl.h"

namespace krpc::internal {
namespace {

void ReleaseName(gss_name_t name) {
  OM_uint32 ignored = 0;
  gss_release_name(&ignored, &name);
}

void ReleaseCredentials(gss_cred_id_t credentials) {
  OM_uint32 ignored = 0;
  gss_release_cred(&ignored, &credentials);
}

std::string TakeText(gss_buffer_desc& buffer) {
  std::string text(static_cast<const char*>(buffer.value), buffer.length);
  OM_uint32 ignored = 0;
  gss_release_buffer(&ignored, &buffer);
  return text;
}

Status GssError(const std::string& what, OM_uint32 major, OM_uint32 minor) {
  OM_uint32 ignored = 0;
  OM_uint32 more = 0;
  gss_buffer_desc text{};
  gss_display_status(&ignored, minor != 0 ? minor : major, minor != 0 ? GSS_C_MECH_CODE : GSS_C_GSS_CODE, GSS_C_NO_OID,
                     &more, &text);
  return Status::NotAuthorized(text.value == nullptr ? what : what + ": " + TakeText(text));
}

using GssName = Owned<gss_name_struct, ReleaseName>;

// An empty `name` gives none, which means the default.
Result<GssName> ImportName(std::string name, gss_OID type) {
  OM_uint32 minor = 0;
  gss_name_t imported = GSS_C_NO_NAME;
  gss_buffer_desc text{name.size(), name.data()};
  const OM_uint32 major = name.empty() ? GSS_S_COMPLETE : gss_import_name(&minor, &text, type, &imported);
  if (major != GSS_S_COMPLETE) return GssError("bad Kerberos name " + Quoted(name), major, minor);
  return GssName(imported);
}

Result<GssCredentials> Acquire(const Result<GssName>& name, gss_cred_usage_t usage,
                               std::vector<gss_key_value_element_desc> store, const std::string& what) {
  KRPC_RETURN_IF_ERROR(name.status());
  OM_uint32 minor = 0;
  gss_OID_set_desc kerberos_only{1, gss_mech_krb5};
  const gss_key_value_set_desc places{static_cast<OM_uint32>(store.size()), store.data()};
  gss_cred_id_t acquired = GSS_C_NO_CREDENTIAL;
  OM_uint32 seconds_left = 0;  // Asking for this makes the library look for a ticket now.
  const OM_uint32 major =
      gss_acquire_cred_from(&minor, name->get(), GSS_C_INDEFINITE, &kerberos_only, usage,
                            store.empty() ? GSS_C_NO_CRED_STORE : &places, &acquired, nullptr, &seconds_left);
  if (major != GSS_S_COMPLETE) return GssError(what, major, minor);
  GssCredentials credentials(acquired, &ReleaseCredentials);
  if (seconds_left == 0) return Status::NotAuthorized(what + ": it has expired");
  return credentials;
}

// Consumes `context`. The time left that GSS-API reports would include the allowed clock skew, five minutes by default.
Result<WallTime> TakeEndOf(gss_ctx_id_t& context) {
  OM_uint32 minor = 0;
  void* exported = nullptr;
  const OM_uint32 major = gss_krb5_export_lucid_sec_context(&minor, &context, /*version=*/1, &exported);
  if (major != GSS_S_COMPLETE) return GssError("cannot read the end of the client's ticket", major, minor);
  const OM_uint32 end = static_cast<const gss_krb5_lucid_context_v1_t*>(exported)->endtime;
  gss_krb5_free_lucid_sec_context(&minor, exported);
  return FromUnixSeconds(end);
}

Result<RemoteUser> UserOf(gss_name_t principal) {
  OM_uint32 minor = 0;
  gss_buffer_desc text{};
  const OM_uint32 major = gss_display_name(&minor, principal, &text, nullptr);
  if (major != GSS_S_COMPLETE) return GssError("cannot read the client's principal", major, minor);
  const std::string full_name = TakeText(text);
  const bool mapped = gss_localname(&minor, principal, gss_mech_krb5, &text) == GSS_S_COMPLETE;
  return RemoteUser(mapped ? TakeText(text) : full_name, RemoteUser::KERBEROS, full_name);
}

}  // namespace

Result<GssCredentials> AcquireClientCredentials(const ClientSecurity& security) {
  std::vector<gss_key_value_element_desc> store;
  std::string cache = security.credential_cache;
  if (!security.keytab_file.empty()) {
    // With a keytab, the library gets a ticket into the cache, and a new one when half its life has gone.
    store.push_back({"client_keytab", security.keytab_file.c_str()});
    if (cache.empty()) cache = "MEMORY:krpc " + security.principal + " " + security.keytab_file;
  }
  if (!cache.empty()) store.push_back({"ccache", cache.c_str()});
  return Acquire(ImportName(security.principal, GSS_KRB5_NT_PRINCIPAL_NAME), GSS_C_INITIATE, store,
                 "there is no Kerberos ticket");
}

Result<GssCredentials> AcquireServerCredentials(const ServerSecurity& security) {
  // The nonce in negotiation does the replay cache's job, without a write to disk for each connection.
  return Acquire(ImportName(security.kerberos_service, GSS_C_NT_HOSTBASED_SERVICE), GSS_C_ACCEPT,
                 {{"keytab", security.keytab_file.c_str()}, {"rcache", "none:"}},
                 "the keytab has no usable key for service " + security.kerberos_service);
}

Result<KerberosTicket> ReadTicket(const GssCredentials& server, std::string token) {
  OM_uint32 minor = 0;
  gss_ctx_id_t context = GSS_C_NO_CONTEXT;
  gss_buffer_desc input{token.size(), token.data()};
  gss_buffer_desc reply{};
  gss_name_t principal = GSS_C_NO_NAME;
  const OM_uint32 major = gss_accept_sec_context(&minor, &context, server.get(), &input, GSS_C_NO_CHANNEL_BINDINGS,
                                                 &principal, nullptr, &reply, nullptr, nullptr, nullptr);
  const GssName owner(principal);
  const Result<WallTime> end =
      major == GSS_S_COMPLETE ? TakeEndOf(context) : GssError("cannot read the client's ticket", major, minor);
  gss_release_buffer(&minor, &reply);
  gss_delete_sec_context(&minor, &context, GSS_C_NO_BUFFER);
  if (!end.ok()) return end.status();
  Result<RemoteUser> user = UserOf(principal);
  if (!user.ok()) return user.status();
  return KerberosTicket{std::move(*user), *end};
}

}  // namespace krpc::internal
