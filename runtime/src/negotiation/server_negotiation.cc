#include "negotiation/server_negotiation.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "framing/error_body.h"
#include "negotiation/sasl.h"
#include "security/openssl.h"

namespace krpc::internal {
namespace {

constexpr size_t kNonceBytes = 16;

bool OffersKerberos(const ServerSecurity& security) {
  return !security.keytab_file.empty() && security.authentication != Requirement::kDisabled;
}

}  // namespace

ServerNegotiation::ServerNegotiation(std::shared_ptr<const ServerPolicy> policy, const Address& local,
                                     const Address& peer)
    : policy_(std::move(policy)),
      security_(policy_->security),
      peer_is_local_(IsWithinOneMachine(local, peer)),
      peer_is_trusted_(peer.is_unix() || policy_->trusted_subnets.Contains(peer)),
      reader_(kMaxFrameBytes, std::make_shared<BufferPool>(), kMaxHeaderBytes) {}

Status ServerNegotiation::Consume(std::string_view& input) {
  KRPC_RETURN_IF_ERROR(ReadConnectionHeader(input));
  const Result<FrameEvent> event = reader_.Next(input);
  if (!event.ok() || *event != FrameEvent::kFrame) return event.status();
  const int32_t call_id = reader_.header().call_id();
  const Payload payload = reader_.TakePayload();
  if (next_ == nullptr) return OnContext(call_id, payload.message());
  if (call_id != kNegotiationCallId) {
    return Refuse(RpcErrorCode::kInvalidRpcHeader,
                  Status::IllegalState("call id " + std::to_string(call_id) + " was sent in negotiation"));
  }
  Message message;
  KRPC_RETURN_IF_ERROR(Refuse(RpcErrorCode::kDeserializingRequest,
                              ParseMessage(payload.message(), &message).Prepend("bad negotiation message")));
  return Refuse(RpcErrorCode::kUnauthorized, (this->*next_)(message));
}

Status ServerNegotiation::ReadConnectionHeader(std::string_view& input) {
  for (; header_bytes_read_ < kConnectionHeader.size() && !input.empty(); ++header_bytes_read_) {
    const char byte = input.front();
    input.remove_prefix(1);
    if (header_bytes_read_ > kMagicBytes || byte == kConnectionHeader[header_bytes_read_]) continue;
    if (header_bytes_read_ < kMagicBytes) return Status::Corruption("the peer is not a KRPC client");
    return Status::NotSupported("the client speaks version " + std::to_string(static_cast<uint8_t>(byte)) +
                                " of the protocol, not 9");
  }
  return {};
}

Status ServerNegotiation::OnNegotiate(const Message& offer) {
  KRPC_RETURN_IF_ERROR(ExpectStep(offer, Message::NEGOTIATE));
  const bool uses_tls = policy_->tls != nullptr && Lists(offer, Message::TLS);
  if (!uses_tls && security_.encryption == Requirement::kRequired) {
    return Status::NotAuthorized("the server requires encryption, and the client does not offer TLS");
  }
  if (!uses_tls && !peer_is_trusted_) {
    return Status::NotAuthorized("a client outside the server's trusted_subnets must use TLS");
  }
  const Result<Type> type = ChooseType(offer, uses_tls);
  if (!type.ok()) return type.status();
  type_ = *type;

  Message reply = NewMessage(Message::NEGOTIATE);
  reply.add_supported_features(Message::APPLICATION_FEATURE_FLAGS);
  for (const Message::Feature ours : {Message::CANCEL, Message::METADATA}) {
    if (Lists(offer, ours)) reply.add_supported_features(ours);
  }
  const bool allows_clear = policy_->tls != nullptr && peer_is_local_ && AllowsClearLoopback(security_);
  if (policy_->tls != nullptr) reply.add_supported_features(Message::TLS);
  if (allows_clear) reply.add_supported_features(Message::TLS_AUTHENTICATION_ONLY);
  Message::AuthenticationType& chosen = *reply.add_authn_types();
  if (type_ == Type::kCertificate) chosen.mutable_certificate();
  if (type_ == Type::kToken) chosen.mutable_token();
  if (type_ == Type::kJwt) chosen.mutable_jwt();
  if (type_ == Type::kSasl) {
    chosen.mutable_sasl();
    KRPC_RETURN_IF_ERROR(ListMechanisms(reply));
  }
  KRPC_RETURN_IF_ERROR(SendStep(reply));

  if (!uses_tls) return AwaitAuthentication();
  will_encrypt_ = !allows_clear || !Lists(offer, Message::TLS_AUTHENTICATION_ONLY);
  next_ = &ServerNegotiation::OnTlsFlight;
  return StartTls(*policy_->tls, {.verify_peer = type_ == Type::kCertificate});
}

Result<ServerNegotiation::Type> ServerNegotiation::ChooseType(const Message& offer, bool uses_tls) const {
  const auto offered = [&offer](Type type) {
    return std::ranges::count(offer.authn_types(), type, &Message::AuthenticationType::type_case) > 0;
  };
  if (uses_tls && security_.authentication != Requirement::kDisabled) {
    if (offered(Type::kCertificate) && !security_.tls.ca_file.empty()) return Type::kCertificate;
    if (offered(Type::kToken) && security_.signed_tokens) return Type::kToken;
    if (offered(Type::kJwt) && security_.jwts) return Type::kJwt;
  }
  if (offered(Type::kSasl) || offer.authn_types_size() == 0) return Type::kSasl;
  return Status::NotAuthorized("the client offers no type of authentication that the server has");
}

Status ServerNegotiation::ListMechanisms(Message& reply) const {
  const bool required = security_.authentication == Requirement::kRequired;
  if (OffersKerberos(security_)) reply.add_sasl_mechanisms()->set_mechanism(std::string(kKerberosMechanism));
  if (!required && peer_is_trusted_) reply.add_sasl_mechanisms()->set_mechanism(std::string(kPlainMechanism));
  if (reply.sasl_mechanisms_size() > 0) return {};

  std::string accepted;
  if (!security_.tls.ca_file.empty()) accepted += " certificate";
  if (security_.signed_tokens) accepted += " token";
  if (security_.jwts) accepted += " JWT";
  return Status::NotAuthorized(std::string("the server requires authentication") +
                               (required ? "" : " outside its trusted_subnets") +
                               (accepted.empty() ? ", but has no keytab, CA or token keys to do it with"
                                                 : ", and the client offers none of:" + accepted));
}

Status ServerNegotiation::OnTlsFlight(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, Message::TLS_HANDSHAKE));
  Message reply = NewMessage(Message::TLS_HANDSHAKE);
  const Result<bool> finished = tls()->Handshake(message.tls_handshake(), *reply.mutable_tls_handshake());
  if (!finished.ok()) {
    // Such a client has begun to read records, and would take a clear frame for a damaged one. It can read the alert.
    if (will_encrypt_ && tls_flight_sent_ && tls()->is_tls13()) {
      output() += reply.tls_handshake();
      refused_ = true;
    }
    return finished.status();
  }
  if (!*finished || !reply.tls_handshake().empty()) KRPC_RETURN_IF_ERROR(SendStep(reply));
  tls_flight_sent_ = true;
  if (!*finished) return {};
  if (will_encrypt_) StartEncrypting();
  return AwaitAuthentication();
}

Status ServerNegotiation::AwaitAuthentication() {
  if (type_ == Type::kCertificate) return Accept(tls()->PeerUser(), RpcErrorCode::kInvalidAuthenticationToken);
  next_ = type_ == Type::kSasl ? &ServerNegotiation::OnSaslInitiate : &ServerNegotiation::OnToken;
  return {};
}

Status ServerNegotiation::OnToken(const Message& message) {
  const bool is_jwt = type_ == Type::kJwt;
  KRPC_RETURN_IF_ERROR(ExpectStep(message, is_jwt ? Message::JWT_EXCHANGE : Message::TOKEN_EXCHANGE));
  Block([this, token = is_jwt ? message.jwt_raw().jwt_data() : message.authn_token()] { return CheckToken(token); });
  return {};
}

Status ServerNegotiation::CheckToken(const std::string& token) {
  const bool is_jwt = type_ == Type::kJwt;
  const Result<std::string> user = (is_jwt ? security_.jwts : security_.signed_tokens)->Authenticate(token);
  RpcErrorCode code = is_jwt ? RpcErrorCode::kInvalidJwt : RpcErrorCode::kInvalidAuthenticationToken;
  if (user.status().IsServiceUnavailable()) code = RpcErrorCode::kUnavailable;
  if (user.status().IsNotSupported()) code = RpcErrorCode::kUnauthorized;
  KRPC_RETURN_IF_ERROR(Refuse(code, user.status()));
  KRPC_RETURN_IF_ERROR(Accept(RemoteUser(*user, RemoteUser::AUTHN_TOKEN), code));
  return SendStep(NewMessage(is_jwt ? Message::JWT_EXCHANGE : Message::TOKEN_EXCHANGE));
}

Status ServerNegotiation::OnSaslInitiate(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, Message::SASL_INITIATE));
  Message listed;
  KRPC_RETURN_IF_ERROR(ListMechanisms(listed));
  const std::string chosen = message.sasl_mechanisms_size() == 1 ? message.sasl_mechanisms(0).mechanism() : "";
  if (std::ranges::none_of(listed.sasl_mechanisms(),
                           [&](const auto& it) { return IsMechanism(chosen, it.mechanism()); })) {
    return Status::NotAuthorized("the client must choose one of the SASL mechanisms that the server listed");
  }
  if (IsMechanism(chosen, kKerberosMechanism)) {
    Block([this, token = message.token()] { return Refuse(RpcErrorCode::kUnauthorized, StepKerberos(token)); });
    return {};
  }
  const Result<std::string> user = UserOfPlainToken(message.token());
  if (!user.ok()) return Status::NotAuthorized(user.status().message());
  KRPC_RETURN_IF_ERROR(Accept(RemoteUser(*user), RpcErrorCode::kUnauthorized));
  return SendStep(NewMessage(Message::SASL_SUCCESS));
}

Status ServerNegotiation::OnKerberosResponse(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, Message::SASL_RESPONSE));
  Block([this, token = message.token()] { return Refuse(RpcErrorCode::kUnauthorized, StepKerberos(token)); });
  return {};
}

Status ServerNegotiation::StepKerberos(std::string_view token) {
  if (kerberos_ == nullptr) {
    Result<std::unique_ptr<KerberosSession>> session = KerberosSession::ForServer(security_);
    if (!session.ok()) return session.status();
    kerberos_ = std::move(*session);
  }
  Message challenge = NewMessage(Message::SASL_CHALLENGE);
  const Result<bool> complete = kerberos_->Step(token, *challenge.mutable_token());
  if (!complete.ok()) return complete.status();
  next_ = &ServerNegotiation::OnKerberosResponse;
  if (!*complete) return SendStep(challenge);

  KRPC_RETURN_IF_ERROR(Accept(kerberos_->PeerUser(), RpcErrorCode::kUnauthorized));
  Message success = NewMessage(Message::SASL_SUCCESS);
  const Result<std::string> nonce = RandomBytes(kNonceBytes);
  if (!nonce.ok()) return nonce.status();
  success.set_nonce(nonce_ = *nonce);
  if (tls() != nullptr) {
    Result<std::string> bindings = tls()->ChannelBindings();
    if (bindings.ok()) bindings = kerberos_->Wrap(*bindings);
    if (!bindings.ok()) return bindings.status();
    success.set_channel_bindings(*bindings);
  }
  return SendStep(success);
}

Status ServerNegotiation::Accept(Result<RemoteUser> user, RpcErrorCode code_if_not) {
  KRPC_RETURN_IF_ERROR(Refuse(code_if_not, user.ok() ? CheckUserName(user->username()) : user.status()));
  user_ = std::move(*user);
  next_ = nullptr;
  return {};
}

Status ServerNegotiation::OnContext(int32_t call_id, std::string_view body) {
  if (call_id != kConnectionContextCallId) return Status::IllegalState("the client sent no connection context");
  wire::ConnectionContext context;
  KRPC_RETURN_IF_ERROR(ParseMessage(body, &context).Prepend("bad connection context"));
  if (kerberos_ == nullptr) {
    done_ = true;
    return {};
  }
  // Only a client that holds the session key can wrap our nonce, so this one is not replaying another's messages.
  Block([this, wrapped = context.encoded_nonce()] {
    const Result<std::string> nonce = kerberos_->Unwrap(wrapped);
    kerberos_ = nullptr;
    done_ = nonce.ok() && *nonce == nonce_;
    return done_ ? Status() : Status::NotAuthorized("the client did not return the nonce");
  });
  return {};
}

Status ServerNegotiation::Refuse(RpcErrorCode code, Status cause) {
  if (!cause.ok() && !std::exchange(refused_, true)) {
    std::ignore = Send(ResponseFields{kNegotiationCallId, true}, MessageRef(ErrorBody(code, cause)));
  }
  return cause;
}

}  // namespace krpc::internal
