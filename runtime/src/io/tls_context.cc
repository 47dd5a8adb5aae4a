#include "io/tls_context.h"

#include <glog/logging.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

#include <utility>
#include <vector>

#include "base/text.h"
#include "io/certificate.h"
#include "io/openssl.h"
#include "io/tls_resumption.h"

namespace krpc::internal {
namespace {

Status BadSetting(const std::string& what) { return OpenSslError(StatusCode::kInvalidArgument, what); }

int ProtocolNumber(TlsVersion version) { return version == TlsVersion::k1_2 ? TLS1_2_VERSION : TLS1_3_VERSION; }

// Nobody can verify it, so its name and dates do not matter. P-256 takes microseconds to make, where RSA takes a while.
Status UseSelfSignedCertificate(SSL_CTX* context) {
  constexpr long kDay = 24L * 60 * 60;
  const Owned<EVP_PKEY, EVP_PKEY_free> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Owned<X509, X509_free> owner(X509_new());
  X509* const certificate = owner.get();
  const bool made =
      key != nullptr && certificate != nullptr && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(certificate), 3650 * kDay) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC, AsBytes("krpc self-signed"),
                                 -1, -1, 0) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(certificate)) == 1 &&
      X509_set_pubkey(certificate, key.get()) == 1 && X509_sign(certificate, key.get(), EVP_sha256()) > 0 &&
      SSL_CTX_use_certificate(context, certificate) == 1 && SSL_CTX_use_PrivateKey(context, key.get()) == 1;
  return made ? Status() : OpenSslError(StatusCode::kRuntimeError, "cannot make a self-signed certificate");
}

Status SetProtocols(SSL_CTX* context, const TlsOptions& options) {
  if (options.min_version > options.max_version) return BadSetting("tls.min_version is above tls.max_version");
  SSL_CTX_set_min_proto_version(context, ProtocolNumber(options.min_version));
  SSL_CTX_set_max_proto_version(context, ProtocolNumber(options.max_version));
  if (SSL_CTX_set_ciphersuites(context, options.tls13_suites.c_str()) != 1) return BadSetting("bad tls.tls13_suites");
  // OpenSSL accepts an empty list, and then fails each handshake.
  if (options.tls13_suites.empty() && options.max_version >= TlsVersion::k1_3) {
    return BadSetting("tls.tls13_suites is empty; to turn TLS 1.3 off, set tls.max_version");
  }
  // With an anonymous cipher OpenSSL skips the check of the server, and with a null one it encrypts nothing.
  const std::string ciphers = options.tls12_ciphers + ":!aNULL:!eNULL";
  if (SSL_CTX_set_cipher_list(context, ciphers.c_str()) != 1) return BadSetting("bad tls.tls12_ciphers");
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);  // An idle connection keeps no record buffers.
  return {};
}

// Only HTTP's clients ask, and they get this far only on a server that speaks it.
int ChooseProtocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                   unsigned offered_size, void* /*argument*/) {
  constexpr std::string_view kOurs = "\2h2\10http/1.1";
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, AsBytes(kOurs), kOurs.size(),
                                            offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

// Otherwise OpenSSL would ask for a password on the terminal.
int NoPassword(char* /*out*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

// The pair of options tls.NAME_file and tls.NAME_pem.
struct PemSource {
  // For a message. It never quotes the text, which may be a key.
  std::string Name() const { return std::string("tls.") + name + (file.empty() ? "_pem" : "_file " + file); }

  Result<Owned<BIO, BIO_free>> Open() const {
    if (!file.empty() && !text.empty()) return BadSetting(std::string("tls.") + name + "_pem is set beside " + Name());
    Owned<BIO, BIO_free> input(file.empty() ? BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))
                                            : BIO_new_file(file.c_str(), "r"));
    if (input == nullptr) return BadSetting("cannot load " + Name());
    return input;
  }

  const char* name;
  const std::string& file;
  const std::string& text;
};

using Certificates = std::vector<Owned<X509, X509_free>>;

// Gives at least one.
Result<Certificates> ReadCertificates(const PemSource& source) {
  const Result<Owned<BIO, BIO_free>> input = source.Open();
  if (!input.ok()) return input.status();
  Certificates found;
  while (X509* next = PEM_read_bio_X509_AUX(input->get(), nullptr, &NoPassword, nullptr)) found.emplace_back(next);
  // That is how the end of the text is reported. Any other error is a damaged certificate.
  if (found.empty() || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return BadSetting("cannot load " + source.Name() + ", which must hold certificates in PEM");
  }
  ERR_clear_error();
  return found;
}

Status SetIdentity(SSL_CTX* context, const PemSource& certificates, const PemSource& key) {
  const Result<Certificates> chain = ReadCertificates(certificates);
  if (!chain.ok()) return chain.status();
  for (const auto& certificate : *chain) {
    const bool taken = certificate == chain->front() ? SSL_CTX_use_certificate(context, certificate.get()) == 1
                                                     : SSL_CTX_add1_chain_cert(context, certificate.get()) == 1;
    if (!taken) return BadSetting("cannot use " + certificates.Name());
  }
  const Result<Owned<BIO, BIO_free>> input = key.Open();
  if (!input.ok()) return input.status();
  const Owned<EVP_PKEY, EVP_PKEY_free> secret(PEM_read_bio_PrivateKey(input->get(), nullptr, &NoPassword, nullptr));
  if (secret == nullptr || SSL_CTX_use_PrivateKey(context, secret.get()) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return BadSetting("cannot load " + key.Name() + ", which must match the certificate and have no password");
  }
  return {};
}

Status SetAuthorities(SSL_CTX* context, const PemSource& source) {
  const Result<Certificates> authorities = ReadCertificates(source);
  if (!authorities.ok()) return authorities.status();
  X509_STORE* const store = SSL_CTX_get_cert_store(context);
  for (const auto& authority : *authorities) {
    if (X509_STORE_add_cert(store, authority.get()) != 1) return BadSetting("cannot use " + source.Name());
  }
  // Without this, trusting one team's authority would mean trusting its root, and so every other team.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  return {};
}

}  // namespace

Result<TlsContext> TlsContext::Load(Side side, const TlsOptions& options) {
  ERR_clear_error();
  TlsContext loaded;
  loaded.context_ = {SSL_CTX_new(side == Side::kClient ? TLS_client_method() : TLS_server_method()), &SSL_CTX_free};
  SSL_CTX* const context = loaded.get();
  if (context == nullptr) return OpenSslError(StatusCode::kRuntimeError, "cannot set up TLS");
  KRPC_RETURN_IF_ERROR(SetProtocols(context, options));
  SetUpResumption(side, context);
  if (side == Side::kServer) SSL_CTX_set_alpn_select_cb(context, &ChooseProtocol, nullptr);
  if (HasCertificate(options) == (options.key_file.empty() && options.key_pem.empty())) {
    return BadSetting("a certificate and its key go together in tls");
  }
  if (HasCertificate(options)) {
    KRPC_RETURN_IF_ERROR(SetIdentity(context, {"certificate", options.certificate_file, options.certificate_pem},
                                     {"key", options.key_file, options.key_pem}));
    const Certificate own = ReadCertificate(SSL_CTX_get0_certificate(context));
    loaded.has_uid_ = UserFromUid(own).ok();
    loaded.expires_ = own.expires;
    // Not a failure: peers that do not verify it, or that go on to Kerberos, still work.
    LOG_IF(WARNING, own.expires <= std::chrono::system_clock::now())
        << "the certificate for " << Quoted(own.subject) << " has expired";
  } else if (side == Side::kServer) {
    KRPC_RETURN_IF_ERROR(UseSelfSignedCertificate(context));
  }
  if (HasCa(options)) KRPC_RETURN_IF_ERROR(SetAuthorities(context, {"ca", options.ca_file, options.ca_pem}));
  return loaded;
}

}  // namespace krpc::internal
