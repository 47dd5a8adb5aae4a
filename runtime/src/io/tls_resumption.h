// Resuming TLS 1.3 sessions, which spares a peer's further lanes the certificates and their signatures. A session ends
// with the first certificate of the chain that it was verified by, and with the context at either end, so to resume one
// lets nobody in whom a full handshake would refuse.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <optional>

#include "base/mutex.h"
#include "io/tls_context.h"

namespace krpc::internal {

// When the peer's chain expires, also in a session that was resumed. The end of time if no chain was verified.
WallTime PeerChainExpiry(const SSL* ssl);

// Makes a context give or keep tickets, on the connections that ask for that.
void SetUpResumption(Side side, SSL_CTX* context);

// For a server's connection.
void GiveTicket(SSL* ssl);

// The latest session that a client has with one peer. Any thread may call it.
class TlsResumption {
 public:
  // Has `ssl` resume that session if it can, and keep its own here. This must outlast `ssl`.
  void Use(const TlsContext& context, SSL* ssl);

 private:
  friend void SetUpResumption(Side side, SSL_CTX* context);

  static int OnNewSession(SSL* ssl, SSL_SESSION* session);

  Mutex mutex_;
  std::optional<TlsContext> context_ KRPC_GUARDED_BY(mutex_);
  std::unique_ptr<SSL_SESSION, void (*)(SSL_SESSION*)> session_ KRPC_GUARDED_BY(mutex_){nullptr, &SSL_SESSION_free};
};

}  // namespace krpc::internal
