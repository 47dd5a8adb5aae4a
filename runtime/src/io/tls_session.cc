#include "io/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "io/certificate.h"
#include "io/openssl.h"
#include "io/tls_resumption.h"

namespace krpc::internal {
namespace {

bool IsAlertAboutCertificate(unsigned long error) {
  const int alert = ERR_GET_REASON(error) - SSL_AD_REASON_OFFSET;
  return (alert >= SSL_AD_BAD_CERTIFICATE && alert <= SSL_AD_CERTIFICATE_UNKNOWN) || alert == SSL_AD_UNKNOWN_CA ||
         alert == SSL_AD_CERTIFICATE_REQUIRED;
}

}  // namespace

// OpenSSL's memory BIOs would cost a copy each way, and would keep their largest size while the connection is idle.
const BIO_METHOD* TlsSession::BioMethod() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* const method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "krpc");
    BIO_meth_set_read_ex(method, [](BIO* bio, char* into, size_t size, size_t* read) {
      std::string_view* const input = static_cast<TlsSession*>(BIO_get_data(bio))->input_;
      BIO_clear_retry_flags(bio);
      if (input == nullptr || input->empty()) {
        BIO_set_retry_read(bio);
        return 0;
      }
      *read = input->copy(into, size);
      input->remove_prefix(*read);
      return 1;
    });
    BIO_meth_set_write_ex(method, [](BIO* bio, const char* from, size_t size, size_t* written) {
      if (std::string* const output = static_cast<TlsSession*>(BIO_get_data(bio))->output_) output->append(from, size);
      *written = size;
      return 1;
    });
    BIO_meth_set_ctrl(method, [](BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return method;
  }();
  return kMethod;
}

Result<std::unique_ptr<TlsSession>> TlsSession::Create(const TlsContext& context, const Settings& settings) {
  auto session = std::make_unique<TlsSession>();
  SSL* const ssl = session->ssl_ = SSL_new(context.get());
  BIO* const bio = ssl == nullptr ? nullptr : BIO_new(BioMethod());
  if (bio == nullptr) return OpenSslError(StatusCode::kRuntimeError, "cannot start TLS");
  BIO_set_data(bio, session.get());
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl, bio, bio);
  SSL_is_server(ssl) == 1 ? SSL_set_accept_state(ssl) : SSL_set_connect_state(ssl);
  session->records_per_key_ = settings.records_per_key;
  session->resumption_ = settings.resumption;
  if (settings.resumption != nullptr) settings.resumption->Use(context, ssl);
  if (settings.gives_ticket) GiveTicket(ssl);

  const SSL_verify_cb go_on = [](int /*trusted*/, X509_STORE_CTX* /*chain*/) { return 1; };
  if (!settings.verify_peer) {
    SSL_set_verify(ssl, SSL_VERIFY_NONE, nullptr);
  } else if (settings.defers_verdict) {
    SSL_set_verify(ssl, SSL_VERIFY_PEER, go_on);
  } else {
    SSL_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // Since OpenSSL 3.0 this also takes an IP address.
  if (!settings.peer_name.empty() && SSL_set1_host(ssl, settings.peer_name.c_str()) != 1) {
    return OpenSslError(StatusCode::kInvalidArgument, "cannot check a certificate against the server's name");
  }
  if ((!settings.protocols.empty() &&
       SSL_set_alpn_protos(ssl, AsBytes(settings.protocols), settings.protocols.size()) != 0) ||
      (!settings.indicated_name.empty() && SSL_set_tlsext_host_name(ssl, settings.indicated_name.c_str()) != 1)) {
    return OpenSslError(StatusCode::kInvalidArgument, "cannot ask for the server's name or protocol");
  }
  return session;
}

TlsSession::~TlsSession() { SSL_free(ssl_); }

Result<bool> TlsSession::Handshake(std::string_view flight, std::string& reply, std::string_view* surplus) {
  input_ = &flight;
  output_ = &reply;
  ERR_clear_error();
  const int outcome = SSL_do_handshake(ssl_);
  input_ = nullptr;
  output_ = nullptr;
  if (surplus != nullptr) *surplus = flight;
  if (outcome == 1 || SSL_get_error(ssl_, outcome) == SSL_ERROR_WANT_READ) return outcome == 1;
  const Status failure = OpenSslError(StatusCode::kNotAuthorized, "the TLS handshake failed");
  const Status verdict = Verdict();
  return verdict.ok() || SSL_get_verify_mode(ssl_) == SSL_VERIFY_NONE ? failure : verdict;
}

Status TlsSession::Verdict() const {
  const long verdict = SSL_get_verify_result(ssl_);
  if (verdict == X509_V_OK) return {};
  const bool is_misnamed = verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
  return Status::NotAuthorized(
      std::string(SSL_is_server(ssl_) == 1 ? "the client's" : "the server's") +
      " certificate is not trusted: " + X509_verify_cert_error_string(verdict) +
      (is_misnamed ? "; add that name to its subjectAltName, or set server_name to one that it has" : ""));
}

bool TlsSession::is_tls13() const { return SSL_version(ssl_) == TLS1_3_VERSION; }

bool TlsSession::was_resumed() const { return SSL_session_reused(ssl_) == 1; }

Status TlsSession::Encrypt(std::string_view plaintext, std::string& ciphertext) {
  const MutexLock lock(mutex_);
  records_with_key_ += plaintext.size() / (kRecordBytes + 1) + 1;
  // The write that follows announces the new key.
  if (records_with_key_ > records_per_key_ && is_tls13() && SSL_key_update(ssl_, SSL_KEY_UPDATE_NOT_REQUESTED) == 1) {
    records_with_key_ = 1;
  }
  output_ = &ciphertext;
  size_t written = 0;
  const int outcome = SSL_write_ex(ssl_, plaintext.data(), plaintext.size(), &written);
  output_ = nullptr;
  return outcome == 1 ? Status() : OpenSslError(StatusCode::kNetworkError, "cannot encrypt");
}

Result<size_t> TlsSession::Decrypt(std::string_view& ciphertext, std::span<char> plaintext) {
  const MutexLock lock(mutex_);
  input_ = &ciphertext;
  // Kudu refuses the last flight of TLS 1.3 with a clear frame, and no record begins as a frame does.
  if (!ciphertext.empty() && !std::exchange(received_any_, true) && ciphertext.front() == '\0' &&
      SSL_is_server(ssl_) == 0) {
    failure_ = Status::NotAuthorized("the server refused the TLS handshake, probably for this client's certificate");
  }
  size_t filled = 0;
  while (failure_.ok() && filled < plaintext.size() && (!ciphertext.empty() || SSL_pending(ssl_) > 0)) {
    if (ERR_peek_error() != 0)
      ERR_clear_error();  // SSL_get_error would report what other code left in this thread's queue.
    size_t read = 0;
    const int error =
        SSL_get_error(ssl_, SSL_read_ex(ssl_, plaintext.data() + filled, plaintext.size() - filled, &read));
    filled += read;
    if (error == SSL_ERROR_ZERO_RETURN) {
      failure_ = PeerClosed();
    } else if (error != SSL_ERROR_NONE && error != SSL_ERROR_WANT_READ) {
      failure_ = IsAlertAboutCertificate(ERR_peek_error())
                     ? OpenSslError(StatusCode::kNotAuthorized, "the peer refused our certificate")
                     : OpenSslError(StatusCode::kNetworkError, "TLS failed");
    }
  }
  input_ = nullptr;
  // What came before a failure is still good, and the next call reports the failure.
  if (filled == 0 && !failure_.ok()) return failure_;
  return filled;
}

Result<std::string> TlsSession::ChannelBindings() const {
  X509* const certificate = SSL_is_server(ssl_) == 1 ? SSL_get_certificate(ssl_) : SSL_get0_peer_certificate(ssl_);
  int hash = NID_undef;
  if (certificate != nullptr) X509_get_signature_info(certificate, &hash, nullptr, nullptr, nullptr);
  const EVP_MD* const digest = EVP_get_digestbynid(hash == NID_md5 || hash == NID_sha1 ? NID_sha256 : hash);
  std::string bindings(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  if (digest == nullptr || X509_digest(certificate, digest, AsWritableBytes(bindings), &size) != 1) {
    return OpenSslError(StatusCode::kNotAuthorized, "Kerberos needs a server certificate whose signature has a hash");
  }
  bindings.resize(size);
  return bindings;
}

Result<Certificate> TlsSession::PeerCertificate() const {
  ERR_clear_error();  // A chain that was refused leaves its errors behind.
  KRPC_RETURN_IF_ERROR(Verdict());
  const X509* const shown = SSL_get0_peer_certificate(ssl_);
  if (shown == nullptr) return Status::NotAuthorized("no certificate was shown");
  Certificate certificate = ReadCertificate(shown);
  certificate.expires = std::min(certificate.expires, PeerChainExpiry(ssl_));
  return certificate;
}

std::optional<std::string> TlsSession::PeerPrincipal() const { return PrincipalOf(SSL_get0_peer_certificate(ssl_)); }

}  // namespace krpc::internal
