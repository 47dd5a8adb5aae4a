#include "io/tls_resumption.h"

#include <algorithm>
#include <cstring>

#include "io/certificate.h"
#include "io/openssl.h"

namespace krpc::internal {
namespace {

// A resumed session has only the peer's own certificate, so the chain's expiry goes with it. A server's ticket is
// sealed.
WallTime StoredExpiry(SSL_SESSION* session) {
  void* bytes = nullptr;
  size_t size = 0;
  WallTime::rep ticks = 0;
  SSL_SESSION_get0_ticket_appdata(session, &bytes, &size);
  if (size == sizeof(ticks)) std::memcpy(&ticks, bytes, size);
  return WallTime(WallTime::duration(ticks));
}

int StoreExpiry(SSL_SESSION* session, WallTime expires) {
  const WallTime::rep ticks = expires.time_since_epoch().count();
  return SSL_SESSION_set1_ticket_appdata(session, &ticks, sizeof(ticks));
}

bool IsCurrent(SSL_SESSION* session) { return StoredExpiry(session) > std::chrono::system_clock::now(); }

int OnTicketMade(SSL* ssl, void* /*argument*/) {
  const bool was_refused = SSL_get_verify_result(ssl) != X509_V_OK;
  return StoreExpiry(SSL_get0_session(ssl), was_refused ? WallTime() : PeerChainExpiry(ssl));
}

SSL_TICKET_RETURN OnTicketOpened(SSL* /*ssl*/, SSL_SESSION* session, const unsigned char* /*key_name*/,
                                 size_t /*key_name_size*/, SSL_TICKET_STATUS status, void* /*argument*/) {
  const bool is_sound = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
  return is_sound && IsCurrent(session) ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_IGNORE_RENEW;
}

}  // namespace

WallTime PeerChainExpiry(const SSL* ssl) {
  if (SSL_session_reused(ssl) == 1) return StoredExpiry(SSL_get0_session(ssl));
  WallTime expires = WallTime::max();
  if (SSL_get_verify_mode(ssl) == SSL_VERIFY_NONE) return expires;
  const STACK_OF(X509)* const chain = SSL_get0_verified_chain(ssl);
  for (int i = 0; i < sk_X509_num(chain); ++i) expires = std::min(expires, EndOf(sk_X509_value(chain, i)));
  return expires;
}

void SetUpResumption(Side side, SSL_CTX* context) {
  // Kudu's protocol has no place for tickets, so a connection has none unless it asks.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
  if (side == Side::kServer) {
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_session_id_context(context, AsBytes("krpc"), 4);
    SSL_CTX_set_session_ticket_cb(context, &OnTicketMade, &OnTicketOpened, nullptr);
  } else {
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, &TlsResumption::OnNewSession);
  }
}

void GiveTicket(SSL* ssl) {
  SSL_clear_options(ssl, SSL_OP_NO_TICKET);
  SSL_set_num_tickets(ssl, 1);
}

// OpenSSL spoils the session of a connection that ends without its closing alert, so each gets a copy.
void TlsResumption::Use(const TlsContext& context, SSL* ssl) {
  SSL_set_app_data(ssl, this);
  const MutexLock lock(mutex_);
  if (!context_ || context_->get() != context.get()) session_ = nullptr;
  context_ = context;
  if (session_ == nullptr || !IsCurrent(session_.get())) return;
  const Owned<SSL_SESSION, SSL_SESSION_free> copy(SSL_SESSION_dup(session_.get()));
  if (copy != nullptr) SSL_set_session(ssl, copy.get());
}

int TlsResumption::OnNewSession(SSL* ssl, SSL_SESSION* session) {
  auto* const self = static_cast<TlsResumption*>(SSL_get_app_data(ssl));
  if (self == nullptr || SSL_version(ssl) != TLS1_3_VERSION) return 0;
  Owned<SSL_SESSION, SSL_SESSION_free> copy(SSL_SESSION_dup(session));
  if (copy == nullptr || StoreExpiry(copy.get(), PeerChainExpiry(ssl)) != 1) return 0;
  const MutexLock lock(self->mutex_);
  if (self->context_->get() == SSL_get_SSL_CTX(ssl)) self->session_.reset(copy.release());
  return 0;  // The reference that OpenSSL offered was not kept.
}

}  // namespace krpc::internal
