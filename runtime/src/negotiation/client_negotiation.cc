#include "negotiation/client_negotiation.h"

#include <krpc/remote_error.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "negotiation/sasl.h"

namespace krpc::internal {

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

ClientNegotiation::ClientNegotiation(std::shared_ptr<const ClientPolicy> policy, std::string server_name, bool is_local)
    : policy_(std::move(policy)),
      server_name_(std::move(server_name)),
      reader_(kMaxFrameBytes, std::make_shared<BufferPool>(), kMaxHeaderBytes),
      offer_(NewMessage(Message::NEGOTIATE)) {
  const ClientSecurity& security = policy_->security;
  offer_.add_supported_features(Message::APPLICATION_FEATURE_FLAGS);
  if (policy_->tls != nullptr) {
    offer_.add_supported_features(Message::TLS);
    // A token is as good as a password, so it does not cross even loopback in clear.
    if (is_local && AllowsClearLoopback(security) && !policy_->has_tokens()) {
      offer_.add_supported_features(Message::TLS_AUTHENTICATION_ONLY);
    }
  }
  offer_.add_supported_features(Message::CANCEL);
  offer_.add_supported_features(Message::METADATA);
  offer_.add_authn_types()->mutable_sasl();
  if (security.authentication != Requirement::kDisabled) {
    if (!security.tls.certificate_file.empty()) offer_.add_authn_types()->mutable_certificate();
    if (security.signed_token) offer_.add_authn_types()->mutable_token();
    if (security.jwt) offer_.add_authn_types()->mutable_jwt();
  }
  output() = kConnectionHeader;
  std::ignore = SendStep(offer_);  // It is small and goes in clear, so this cannot fail.
}

ServerFeatures ClientNegotiation::server_features() const {
  return {Lists(reply_, Message::APPLICATION_FEATURE_FLAGS), Lists(reply_, Message::CANCEL),
          Lists(reply_, Message::METADATA)};
}

Status ClientNegotiation::Consume(std::string_view& input) {
  const Result<FrameEvent> event = reader_.Next(input);
  if (!event.ok()) return event.status().Prepend("the peer does not seem to be a KRPC server");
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
  if (reply_.authn_types_size() > 0) type_ = reply_.authn_types(0).type_case();
  KRPC_RETURN_IF_ERROR(CheckChoice());
  if (!Lists(offer_, Message::TLS) || !Lists(reply_, Message::TLS)) return Authenticate();
  const bool verify = policy_->verifies_server();
  KRPC_RETURN_IF_ERROR(
      StartTls(*policy_->tls, {verify, verify && policy_->security.check_server_name ? server_name_ : ""}));
  next_ = &ClientNegotiation::OnTlsFlight;
  return ContinueTls({});
}

// Every type but SASL is offered only with a CA, so these checks also keep each to a verified server.
Status ClientNegotiation::CheckChoice() const {
  const auto is_chosen = [this](const Message::AuthenticationType& type) { return type.type_case() == type_; };
  if (reply_.authn_types_size() > 1 || std::ranges::none_of(offer_.authn_types(), is_chosen)) {
    return Status::NotAuthorized("the server chose a type of authentication that was not offered");
  }
  if (Lists(reply_, Message::TLS)) return {};
  if (policy_->security.encryption == Requirement::kRequired) {
    return Status::NotAuthorized("this client requires encryption, and the server does not offer TLS");
  }
  if (policy_->verifies_server()) {
    return Status::NotAuthorized("this client must verify the server (tls.ca_file), which does not offer TLS");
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
  if (!Lists(offer_, Message::TLS_AUTHENTICATION_ONLY) || !Lists(reply_, Message::TLS_AUTHENTICATION_ONLY)) {
    StartEncrypting();
  }
  return Authenticate();
}

Status ClientNegotiation::Authenticate() {
  if (type_ == Type::kCertificate) return SendContext();
  if (type_ == Type::kSasl) return StartSasl();
  Block([this] { return SendToken(); });
  return {};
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
  return SendContext();
}

Status ClientNegotiation::StartSasl() {
  if (!ServerOffers(kKerberosMechanism)) return StartPlain(Status::NotFound("the server does not offer Kerberos"));
  if (policy_->security.authentication == Requirement::kDisabled) {
    return StartPlain(Status::NotFound("this client has authentication disabled"));
  }
  Block([this] {
    Result<std::unique_ptr<KerberosSession>> session = KerberosSession::ForClient(policy_->security, server_name_);
    // Whoever names a keytab means it to be used, and would not notice being let in under a name taken on trust.
    if (!session.ok()) return policy_->security.keytab_file.empty() ? StartPlain(session.status()) : session.status();
    kerberos_ = std::move(*session);
    Message initiate = NewMessage(Message::SASL_INITIATE);
    initiate.add_sasl_mechanisms()->set_mechanism(std::string(kKerberosMechanism));
    return StepKerberos(std::move(initiate), {});
  });
  return {};
}

Status ClientNegotiation::StartPlain(const Status& why_not_kerberos) {
  const bool required = policy_->security.authentication == Requirement::kRequired;
  if (required || !ServerOffers(kPlainMechanism)) {
    return Status::NotAuthorized(std::string(required ? "this client" : "the server") +
                                 " requires authentication, but no certificate or token was agreed on, and " +
                                 why_not_kerberos.message());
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
  if (kerberos_ == nullptr) return SendContext();
  // Even this takes Cyrus SASL's one lock, which another thread may hold while it waits for the KDC.
  Block([this, message] {
    KRPC_RETURN_IF_ERROR(CheckChannelBindings(message));
    Result<std::string> nonce = kerberos_->Wrap(message.nonce());
    kerberos_ = nullptr;
    return nonce.ok() ? SendContext(std::move(*nonce)) : nonce.status().Prepend("bad nonce from the server");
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

Status ClientNegotiation::SendContext(std::string wrapped_nonce) {
  wire::ConnectionContext context;
  context.mutable_user()->set_real_user(policy_->user);
  if (!wrapped_nonce.empty()) context.set_encoded_nonce(std::move(wrapped_nonce));
  next_ = nullptr;
  return Send(RequestFields{kConnectionContextCallId}, context);
}

bool ClientNegotiation::ServerOffers(std::string_view mechanism) const {
  return std::ranges::any_of(reply_.sasl_mechanisms(),
                             [mechanism](const auto& offered) { return IsMechanism(offered.mechanism(), mechanism); });
}

}  // namespace krpc::internal
