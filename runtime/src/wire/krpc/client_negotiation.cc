#include "wire/krpc/client_negotiation.h"

#include <krpc/remote_error.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "base/wall_time.h"
#include "security/sasl.h"

namespace krpc::internal {
namespace {

Status CannotVerify(const Status& why_not_kerberos) {
  return Status::NotAuthorized(
      "the server is another machine, and this client has nothing to verify it by. Give it a CA (security.tls.ca_file) "
      "or a Kerberos ticket, or else set security.allow_unauthenticated. The programs have --ca and "
      "--allow_unauthenticated. Kerberos cannot be used: " +
      why_not_kerberos.message());
}

}  // namespace

Status StatusOfRefusal(std::string_view body) {
  Result<RemoteError> parsed = RemoteError::Parse(body);
  if (!parsed.ok()) return parsed.status().Prepend("the server refused the connection with an unreadable error");
  const auto error = std::make_shared<const RemoteError>(std::move(*parsed));
  StatusCode code = StatusCode::kRuntimeError;
  if (error->code() == RpcErrorCode::kUnauthorized || error->code() == RpcErrorCode::kInvalidAuthenticationToken ||
      error->code() == RpcErrorCode::kInvalidJwt) {
    code = StatusCode::kNotAuthorized;
  } else if (error->code() == RpcErrorCode::kUnavailable) {
    code = StatusCode::kServiceUnavailable;
  }
  return {code, "the server refused the connection: " + Quoted(error->message()), Execution::kNotRun, error};
}

ClientNegotiation::ClientNegotiation(std::shared_ptr<const ClientPolicy> policy, std::string server_name, bool is_local,
                                     uint64_t caller_id, std::shared_ptr<TlsResumption> resumption, const Codec* codec)
    : policy_(std::move(policy)),
      server_name_(std::move(server_name)),
      caller_id_(caller_id),
      resumption_(std::move(resumption)),
      codec_(codec),
      needs_kerberos_(!is_local && !policy_->verifies_server() && !policy_->is_trusting()),
      reader_(kMaxFrameBytes, std::make_shared<BufferPool>(), kMaxHeaderBytes),
      offer_(NewMessage(Message::NEGOTIATE)) {
  const ClientSecurity& security = policy_->security;
  offer_.add_supported_features(Message::APPLICATION_FEATURE_FLAGS);
  if (policy_->tls) {
    offer_.add_supported_features(Message::TLS);
    if (is_local && policy_->allows_clear_loopback()) offer_.add_supported_features(Message::TLS_AUTHENTICATION_ONLY);
  }
  for (const Message::Feature ours : kOurFeatures) offer_.add_supported_features(ours);
  offer_.add_supported_features(Message::RESPONSE_METADATA);
  if (codec_ != nullptr) offer_.add_supported_features(FeatureOf(*codec_));
  if (Lists(offer_, Message::TLS_AUTHENTICATION_ONLY) && !policy_->verifies_server() && !policy_->has_credentials()) {
    offer_.add_supported_features(Message::NO_HANDSHAKE);
  }
  offer_.add_authn_types()->mutable_sasl();
  if (security.authentication != Requirement::kDisabled) {
    if (HasCertificate(security.tls)) {
      Message::AuthenticationType& type = *offer_.add_authn_types();
      policy_->tls->has_uid() ? type.mutable_certificate() : type.mutable_certificate_without_uid();
    }
    if (security.signed_token) offer_.add_authn_types()->mutable_token();
    if (security.jwt) offer_.add_authn_types()->mutable_jwt();
  }
  if (!needs_kerberos_) {
    std::ignore = SendOffer();  // It is small and goes in clear, so this cannot fail.
    return;
  }
  // With no ticket there is no point in saying anything, or in waiting for a server that may be silent.
  Block([this] {
    const Status started = StartKerberos();
    return started.ok() ? SendOffer() : CannotVerify(started);
  });
}

Status ClientNegotiation::SendOffer() {
  output() = kConnectionHeader;
  return SendStep(offer_);
}

ServerFeatures ClientNegotiation::server_features() const {
  return {Lists(reply_, Message::APPLICATION_FEATURE_FLAGS),
          Lists(reply_, Message::CANCEL),
          Lists(reply_, Message::METADATA),
          Lists(reply_, Message::METADATA) && Lists(reply_, Message::TERMS),
          Lists(reply_, Message::FAILOVER),
          Lists(reply_, Message::LANES),
          Lists(reply_, Message::STREAMS),
          codec_ != nullptr && Lists(reply_, FeatureOf(*codec_)) ? codec_ : nullptr};
}

Duration ClientNegotiation::lifetime() const {
  const Duration servers = LifetimeOf(server_expires_);
  if (!terms_.has_lifetime_millis()) return servers;
  const TimeLimit ours(std::chrono::duration<uint64_t, std::milli>(terms_.lifetime_millis()));
  return std::min<Duration>(servers, ours);
}

Status ClientNegotiation::Consume(std::string_view& input) {
  const Result<FrameEvent> event = reader_.Next(input);
  if (!event.ok()) {
    return event.status().Prepend("the peer does not seem to be a KRPC server (for gRPC's, write grpc://host:port)");
  }
  if (*event != FrameEvent::kFrame) return {};
  const wire::ResponseHeader& header = reader_.header();
  const Payload payload = reader_.TakePayload();
  if (header.call_id() != kNegotiationCallId) {
    return Status::IllegalState("the server sent call id " + std::to_string(header.call_id()) + " in negotiation");
  }
  if (header.is_error()) return StatusOfRefusal(payload.message());
  Message message;
  KRPC_RETURN_IF_ERROR(ParseMessage(payload.message(), &message).Prepend("the server sent a bad negotiation message"));
  return (this->*next_)(message);
}

Status ClientNegotiation::OnNegotiate(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, Message::NEGOTIATE));
  reply_ = message;
  KRPC_RETURN_IF_ERROR(TakeChoice(reply_));
  KRPC_RETURN_IF_ERROR(CheckEncryption());
  if (!Lists(offer_, Message::TLS) || !Lists(reply_, Message::TLS)) return Authenticate();
  const bool verify = policy_->verifies_server();
  KRPC_RETURN_IF_ERROR(
      StartTls(*policy_->tls, {.verify_peer = verify,
                               .peer_name = verify && policy_->security.check_server_name ? server_name_ : "",
                               .resumption = Lists(reply_, Message::LANES) ? resumption_ : nullptr}));
  next_ = &ClientNegotiation::OnTlsFlight;
  return ContinueTls({});
}

Status ClientNegotiation::TakeChoice(const Message& message) {
  choice_ = message;
  type_ = choice_.authn_types_size() > 0 ? choice_.authn_types(0).type_case() : Type::kSasl;
  const auto is_chosen = [this](const Message::AuthenticationType& type) {
    return (type.has_certificate_without_uid() ? Type::kCertificate : type.type_case()) == type_;
  };
  if (choice_.authn_types_size() <= 1 && std::ranges::any_of(offer_.authn_types(), is_chosen)) return {};
  return Status::NotAuthorized("the server chose a type of authentication that was not offered");
}

// Every type but SASL is offered only with a CA, so these checks also keep each to a verified server.
Status ClientNegotiation::CheckEncryption() const {
  if (Lists(reply_, Message::TLS)) return {};
  if (policy_->security.encryption == Requirement::kRequired) {
    return Status::NotAuthorized("this client requires encryption, and the server does not offer TLS");
  }
  if (policy_->verifies_server()) {
    return Status::NotAuthorized("this client must verify the server (tls.ca_file), which does not offer TLS");
  }
  // Kerberos proves the server once. Without TLS, someone in between could take the connection over afterwards.
  const bool wants_secrecy = policy_->has_credentials() && !policy_->is_trusting() && !policy_->allows_clear_loopback();
  if (policy_->tls && (needs_kerberos_ || wants_secrecy)) {
    return Status::NotAuthorized(
        "this client uses Kerberos, and the server does not offer TLS. If that is meant, set security.encryption to "
        "kDisabled");
  }
  return {};
}

Status ClientNegotiation::OnTlsFlight(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, Message::TLS_HANDSHAKE));
  return ContinueTls(message.tls_handshake());
}

Status ClientNegotiation::ContinueTls(std::string_view flight) {
  Message message = NewMessage(Message::TLS_HANDSHAKE);
  const Result<bool> finished = tls()->Handshake(flight, *message.mutable_tls_handshake());
  if (!finished.ok()) return finished.status().Prepend("as " + server_name_);
  if (!*finished || !message.tls_handshake().empty()) KRPC_RETURN_IF_ERROR(SendStep(message));
  if (!*finished) return {};
  if (policy_->verifies_server()) {
    const Result<Certificate> certificate = tls()->PeerCertificate();
    if (!certificate.ok()) return certificate.status();
    server_expires_ = certificate->expires;
  }
  if (!Lists(offer_, Message::TLS_AUTHENTICATION_ONLY) || !Lists(reply_, Message::TLS_AUTHENTICATION_ONLY)) {
    StartEncrypting();
  }
  return Authenticate();
}

Status ClientNegotiation::Authenticate() {
  if (type_ == Type::kCertificate) {
    next_ = &ClientNegotiation::OnCertificateVerdict;
    return server_features().gives_terms ? Status() : SendContext({});
  }
  if (type_ == Type::kSasl) return StartSasl();
  Block([this] { return SendToken(); });
  return {};
}

Status ClientNegotiation::OnCertificateVerdict(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, Message::NEGOTIATE));
  KRPC_RETURN_IF_ERROR(TakeChoice(message));
  return type_ == Type::kCertificate ? SendContext(message) : Authenticate();
}

Status ClientNegotiation::SendToken() {
  const bool is_jwt = type_ == Type::kJwt;
  Result<std::string> token = is_jwt ? policy_->security.jwt() : policy_->security.signed_token();
  if (!token.ok()) return token.status().Prepend("cannot get a token");
  Message message = NewMessage(is_jwt ? Message::JWT_EXCHANGE : Message::TOKEN_EXCHANGE);
  *(is_jwt ? message.mutable_jwt_raw()->mutable_jwt_data() : message.mutable_authn_token()) = std::move(*token);
  next_ = &ClientNegotiation::OnTokenAccepted;
  return SendStep(message);
}

Status ClientNegotiation::OnTokenAccepted(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, type_ == Type::kJwt ? Message::JWT_EXCHANGE : Message::TOKEN_EXCHANGE));
  return SendContext(message);
}

Status ClientNegotiation::StartSasl() {
  if (!ServerOffers(kKerberosMechanism)) return StartPlain(Status::NotFound("the server does not offer Kerberos"));
  if (policy_->security.authentication == Requirement::kDisabled) {
    return StartPlain(Status::NotFound("this client has authentication disabled"));
  }
  Block([this] {
    const Status started = kerberos_ != nullptr ? Status() : StartKerberos();
    // Whoever names a keytab means it to be used, and would not notice being let in under a name taken on trust.
    if (!started.ok()) return policy_->security.keytab_file.empty() ? StartPlain(started) : started;
    Message initiate = NewMessage(Message::SASL_INITIATE);
    initiate.add_sasl_mechanisms()->set_mechanism(std::string(kKerberosMechanism));
    return StepKerberos(std::move(initiate), {});
  });
  return {};
}

Status ClientNegotiation::StartKerberos() {
  Result<std::unique_ptr<KerberosSession>> session = KerberosSession::ForClient(policy_->security, server_name_);
  if (session.ok()) kerberos_ = std::move(*session);
  return session.status();
}

Status ClientNegotiation::StartPlain(const Status& why_not_kerberos) {
  const std::string why = (choice_.has_certificate_fault()
                               ? "the server refused the certificate with " + Quoted(choice_.certificate_fault())
                               : "no certificate or token was agreed on") +
                          ", and " + why_not_kerberos.message();
  if (policy_->security.authentication == Requirement::kRequired) {
    return Status::NotAuthorized("this client requires authentication, but " + why);
  }
  if (!ServerOffers(kPlainMechanism)) return Status::NotAuthorized("the server requires authentication, but " + why);
  if (needs_kerberos_) return CannotVerify(why_not_kerberos);
  if (policy_->has_credentials() && !policy_->is_trusting()) {
    return Status::NotAuthorized("this client has credentials, but " + why +
                                 ". To fall back to a name on trust, set security.allow_unauthenticated");
  }
  Message initiate = NewMessage(Message::SASL_INITIATE);
  initiate.set_token(PlainToken(policy_->user));
  initiate.add_sasl_mechanisms()->set_mechanism(std::string(kPlainMechanism));
  next_ = &ClientNegotiation::OnSaslSuccess;
  return SendStep(initiate);
}

Status ClientNegotiation::StepKerberos(Message message, std::string_view challenge) {
  const Result<bool> complete = kerberos_->Step(challenge, *message.mutable_token());
  if (!complete.ok()) return complete.status();
  // Success is taken only once our side is complete, as that is what proves the server.
  next_ = *complete ? &ClientNegotiation::OnSaslSuccess : &ClientNegotiation::OnKerberosChallenge;
  return SendStep(message);
}

Status ClientNegotiation::OnKerberosChallenge(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, Message::SASL_CHALLENGE));
  Block([this, challenge = message.token()] { return StepKerberos(NewMessage(Message::SASL_RESPONSE), challenge); });
  return {};
}

Status ClientNegotiation::OnSaslSuccess(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, Message::SASL_SUCCESS));
  if (kerberos_ == nullptr) return SendContext(message);
  // Even this takes Cyrus SASL's one lock, which another thread may hold while it waits for the KDC.
  Block([this, message] {
    KRPC_RETURN_IF_ERROR(CheckChannelBindings(message));
    Result<std::string> nonce = kerberos_->Wrap(message.nonce());
    kerberos_ = nullptr;
    return nonce.ok() ? SendContext(message, std::move(*nonce)) : nonce.status().Prepend("bad nonce from the server");
  });
  return {};
}

// Proves that the server which Kerberos vouches for is the one at the other end of TLS.
Status ClientNegotiation::CheckChannelBindings(const Message& success) const {
  if (tls() == nullptr) return {};
  const Result<std::string> ours = tls()->ChannelBindings();
  if (!ours.ok()) return ours.status();
  const Result<std::string> theirs = kerberos_->Unwrap(success.channel_bindings());
  if (!theirs.ok()) return theirs.status().Prepend("bad channel bindings from the server");
  if (*ours == *theirs) return {};
  return Status::NotAuthorized("the server's channel bindings do not match its certificate; someone may be in between");
}

Status ClientNegotiation::SendContext(const Message& acceptance, std::string wrapped_nonce) {
  terms_ = acceptance.terms();
  wire::ConnectionContext context;
  context.mutable_user()->set_real_user(policy_->user);
  if (Lists(reply_, Message::LANES)) context.set_caller_id(caller_id_);
  if (!wrapped_nonce.empty()) context.set_encoded_nonce(std::move(wrapped_nonce));
  next_ = nullptr;
  return Send(RequestFields{kConnectionContextCallId}, context);
}

bool ClientNegotiation::ServerOffers(std::string_view mechanism) const {
  return std::ranges::any_of(choice_.sasl_mechanisms(),
                             [mechanism](const auto& offered) { return IsMechanism(offered.mechanism(), mechanism); });
}

}  // namespace krpc::internal
