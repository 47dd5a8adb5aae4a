#pragma once

#include <krpc/certificate.h>
#include <krpc/export.h>
#include <krpc/result.h>
#include <openssl/bio.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "io/tls_context.h"

namespace krpc::internal {

class TlsResumption;

// One end of a TLS connection, as bytes in and bytes out. After the handshake, one thread may encrypt while another
// decrypts.
class KRPC_EXPORT TlsSession {
 public:
  static constexpr size_t kRecordBytes = size_t{16} << 10;

  struct Settings {
    bool verify_peer = false;
    // The handshake goes on whatever the peer shows, and PeerCertificate gives the verdict.
    bool defers_verdict = false;
    std::string peer_name{};  // A host name or IP address that the certificate must have, unless empty.
    // Under TLS 1.3. AES-GCM is safe for 2^24.5 records with one key (RFC 8446, section 5.5).
    uint64_t records_per_key = uint64_t{1} << 20;
    bool gives_ticket = false;                    // For a server.
    std::shared_ptr<TlsResumption> resumption{};  // For a client.
    std::string_view protocols{};                 // For a client: those that it offers, in ALPN's form.
    std::string indicated_name{};                 // For a client: the host that it asks for, by SNI.
  };

  static Result<std::unique_ptr<TlsSession>> Create(const TlsContext& context, const Settings& settings);
  TlsSession() = default;
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  // Takes the peer's next flight, and gives true once the handshake has ended. `reply` gets ours, or an alert.
  // `surplus` gets what followed the handshake.
  Result<bool> Handshake(std::string_view flight, std::string& reply, std::string_view* surplus = nullptr);
  bool is_tls13() const;
  bool was_resumed() const;

  // Appends records to `ciphertext`.
  Status Encrypt(std::string_view plaintext, std::string& ciphertext);

  // Consumes `ciphertext` as far as is needed to fill `plaintext`, and gives how much of that it filled.
  // 0 means that all of `ciphertext` has been taken in and nothing more can be had from it.
  Result<size_t> Decrypt(std::string_view& ciphertext, std::span<char> plaintext);

  // The hash of the server's certificate, as RFC 5929 defines it for tls-server-end-point.
  Result<std::string> ChannelBindings() const;

  // With `verify_peer`, after the handshake. Fails unless the peer showed a certificate that is trusted.
  Result<Certificate> PeerCertificate() const;
  // The Kerberos principal that Kudu puts in its certificates.
  std::optional<std::string> PeerPrincipal() const;

 private:
  static const BIO_METHOD* BioMethod();

  Status Verdict() const;

  std::shared_ptr<TlsResumption> resumption_;
  uint64_t records_per_key_ = 0;

  Mutex mutex_;  // It also guards what OpenSSL uses, after the handshake.
  uint64_t records_with_key_ KRPC_GUARDED_BY(mutex_) = 0;
  bool received_any_ KRPC_GUARDED_BY(mutex_) = false;
  Status failure_ KRPC_GUARDED_BY(mutex_);  // Of decryption.
  SSL* ssl_ = nullptr;
  // Where OpenSSL reads and writes, during one call. Its writes at other times, which are alerts, are dropped.
  std::string_view* input_ = nullptr;
  std::string* output_ = nullptr;
};

}  // namespace krpc::internal
