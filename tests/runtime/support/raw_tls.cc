#include "support/raw_tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <stdexcept>

namespace krpc::test {
namespace {

void Require(bool holds, const std::string& what) {
  if (holds) return;
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  throw std::runtime_error("a raw peer cannot " + what + ": " + (reason != nullptr ? reason : "no reason given"));
}

SSL_CTX* NewSelfSignedContext() {
  SSL_CTX* const context = SSL_CTX_new(TLS_method());
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  EVP_PKEY* const key = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
  X509* const certificate = X509_new();
  X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key);
  X509_sign(certificate, key, EVP_sha256());
  const bool made = SSL_CTX_use_cert_and_key(context, certificate, key, nullptr, 1) == 1;
  X509_free(certificate);
  EVP_PKEY_free(key);
  Require(made, "make a certificate");
  return context;
}

}  // namespace

RawTls::RawTls(Side side) {
  static SSL_CTX* const kContext = NewSelfSignedContext();
  ssl_ = SSL_new(kContext);
  SSL_set_bio(ssl_, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  side == Side::kServer ? SSL_set_accept_state(ssl_) : SSL_set_connect_state(ssl_);
}

RawTls::~RawTls() { SSL_free(ssl_); }

std::string RawTls::Handshake(std::string_view flight) {
  BIO_write(SSL_get_rbio(ssl_), flight.data(), static_cast<int>(flight.size()));
  ERR_clear_error();
  const int outcome = SSL_do_handshake(ssl_);
  Require(outcome == 1 || SSL_get_error(ssl_, outcome) == SSL_ERROR_WANT_READ, "shake hands");
  return TakeOutput();
}

void RawTls::ReadFrom(int fd) {
  Require(SSL_is_init_finished(ssl_) == 1, "finish its handshake");
  SSL_set0_rbio(ssl_, BIO_new_socket(fd, BIO_NOCLOSE));
}

std::string RawTls::Encrypt(std::string_view plaintext) {
  size_t written = 0;
  Require(SSL_write_ex(ssl_, plaintext.data(), plaintext.size(), &written) == 1, "encrypt");
  return TakeOutput();
}

ssize_t RawTls::Receive(char* into, size_t size, bool peek) {
  ERR_clear_error();
  size_t read = 0;
  const int error = SSL_get_error(ssl_, (peek ? SSL_peek_ex : SSL_read_ex)(ssl_, into, size, &read));
  Require(error != SSL_ERROR_SSL, "decrypt");
  return error == SSL_ERROR_NONE || error == SSL_ERROR_ZERO_RETURN ? static_cast<ssize_t>(read) : -1;
}

std::string RawTls::TakeOutput() {
  std::string output(BIO_ctrl_pending(SSL_get_wbio(ssl_)), '\0');
  BIO_read(SSL_get_wbio(ssl_), output.data(), static_cast<int>(output.size()));
  return output;
}

}  // namespace krpc::test
