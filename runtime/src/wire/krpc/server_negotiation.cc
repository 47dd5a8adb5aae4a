#include "wire/krpc/server_negotiation.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/wall_time.h"
#include "call/error.h"
#include "io/openssl.h"
#include "security/identity.h"
#include "security/sasl.h"
#include "wire/krpc/error_body.h"

namespace krpc::internal {
namespace {

constexpr size_t kNonceBytes = 16;

bool OffersKerberos(const ServerSecurity& security) {
  return !security.keytab_file.empty() && security.authentication != Requirement::kDisabled;
}

}  // namespace

ServerNegotiation::ServerNegotiation(std::shared_ptr<const ServerPolicy> policy, const Address& local,
                                     const Address& peer, std::optional<uid_t> peer_uid, wire::Terms terms,
                                     std::vector<const Codec*> codecs)
    : policy_(std::move(policy)),
      security_(policy_->security),
      peer_is_local_(IsWithinOneMachine(local, peer)),
      peer_is_trusted_(policy_->trusts(peer, peer_is_local_)),
      peer_uid_(peer_uid),
      terms_(std::move(terms)),
      codecs_(std::move(codecs)),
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
    if (header_bytes_read_ < kMagicBytes) {
      return Status::Corruption("the peer is not a KRPC client (krpc::AddHttp lets a server speak gRPC and HTTP)");
    }
    return Status::NotSupported("the client speaks version " + std::to_string(static_cast<uint8_t>(byte)) +
                                " of the protocol, not 9");
  }
  return {};
}

Status ServerNegotiation::OnNegotiate(const Message& offer) {
  KRPC_RETURN_IF_ERROR(ExpectStep(offer, Message::NEGOTIATE));
  client_features_ = {.is_ours = Lists(offer, Message::CANCEL),
                      .takes_terms = Lists(offer, Message::TERMS),
                      .has_lanes = Lists(offer, Message::LANES),
                      .takes_metadata = Lists(offer, Message::RESPONSE_METADATA),
                      .fails_over = Lists(offer, Message::FAILOVER)};
  for (const Message::AuthenticationType& type : offer.authn_types()) offered_types_.insert(type.type_case());
  const bool allows_clear = policy_->tls && peer_is_local_ && policy_->allows_clear_loopback(client_features_.is_ours);
  // A handshake that would prove nothing and encrypt nothing is most of what a connection costs.
  const bool skips_tls =
      allows_clear && peer_is_trusted_ && !policy_->verifies_clients() && Lists(offer, Message::NO_HANDSHAKE);
  const bool uses_tls = policy_->tls && Lists(offer, Message::TLS) && !skips_tls;
  if (!uses_tls && security_.encryption == Requirement::kRequired) {
    return Status::NotAuthorized("the server requires encryption, and the client does not offer TLS");
  }
  if (!uses_tls && !peer_is_trusted_) {
    return Status::NotAuthorized("a client outside the server's trusted_subnets must use TLS");
  }

  Message reply = NewMessage(Message::NEGOTIATE);
  reply.add_supported_features(Message::APPLICATION_FEATURE_FLAGS);
  for (const Message::Feature ours : kOurFeatures) {
    if (Lists(offer, ours)) reply.add_supported_features(ours);
  }
  const auto codec = std::ranges::find_if(
      codecs_, [&offer](const Codec* it) { return it != nullptr && Lists(offer, FeatureOf(*it)); });
  if (codec != codecs_.end()) {
    client_features_.codec = *codec;
    reply.add_supported_features(FeatureOf(**codec));
  }
  if (policy_->tls && !skips_tls) reply.add_supported_features(Message::TLS);
  if (allows_clear && !skips_tls) reply.add_supported_features(Message::TLS_AUTHENTICATION_ONLY);
  KRPC_RETURN_IF_ERROR(ChooseType(uses_tls, reply));
  KRPC_RETURN_IF_ERROR(SendStep(reply));

  if (!uses_tls) return AwaitAuthentication();
  will_encrypt_ = !allows_clear || !Lists(offer, Message::TLS_AUTHENTICATION_ONLY);
  next_ = &ServerNegotiation::OnTlsFlight;
  // A client that waits for the verdict may have another way to prove who it is.
  return StartTls(*policy_->tls, {.verify_peer = type_ == Type::kCertificate,
                                  .defers_verdict = client_features_.takes_terms,
                                  .gives_ticket = client_features_.has_lanes && will_encrypt_});
}

Status ServerNegotiation::ChooseType(bool uses_tls, Message& reply) {
  const auto offered = [this](Type type) { return offered_types_.contains(type); };
  const bool takes_proofs = uses_tls && security_.authentication != Requirement::kDisabled;
  const bool has_certificate = offered(Type::kCertificate) || offered(Type::kCertificateWithoutUid);
  Message::AuthenticationType& chosen = *reply.add_authn_types();
  if (takes_proofs && has_certificate && HasCa(security_.tls) && type_ != Type::kCertificate) {
    chosen.mutable_certificate();
  } else if (takes_proofs && offered(Type::kToken) && security_.signed_tokens) {
    chosen.mutable_token();
  } else if (takes_proofs && offered(Type::kJwt) && security_.jwts) {
    chosen.mutable_jwt();
  } else if (offered(Type::kSasl) || offered_types_.empty()) {
    chosen.mutable_sasl();
  } else {
    return Status::NotAuthorized("the client offers no type of authentication that the server has");
  }
  type_ = chosen.type_case();
  return type_ == Type::kSasl ? ListMechanisms(reply) : Status();
}

Status ServerNegotiation::ListMechanisms(Message& reply) const {
  if (OffersKerberos(security_)) reply.add_sasl_mechanisms()->set_mechanism(std::string(kKerberosMechanism));
  if (policy_->needs_no_proof(peer_is_trusted_, peer_is_local_)) {
    reply.add_sasl_mechanisms()->set_mechanism(std::string(kPlainMechanism));
  }
  if (reply.sasl_mechanisms_size() > 0) return {};

  std::string accepted;
  if (HasCa(security_.tls)) accepted += " certificate";
  if (security_.signed_tokens) accepted += " token";
  if (security_.jwts) accepted += " JWT";
  return Status::NotAuthorized(std::string("the server requires authentication") +
                               (policy_->is_trusting() ? " outside its trusted_subnets" : "") +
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
  if (*finished && tls()->is_tls13()) {
    output() += reply.tls_handshake();  // A session ticket, if anything. It is the first of the encrypted records.
  } else if (!*finished || !reply.tls_handshake().empty()) {
    KRPC_RETURN_IF_ERROR(SendStep(reply));
  }
  tls_flight_sent_ = true;
  if (!*finished) return {};
  if (will_encrypt_) StartEncrypting();
  return AwaitAuthentication();
}

Status ServerNegotiation::AwaitAuthentication() {
  if (type_ == Type::kCertificate) {
    return security_.user_from_certificate ? BlockOn([this] { return CheckCertificate(); }) : CheckCertificate();
  }
  next_ = type_ == Type::kSasl ? &ServerNegotiation::OnSaslInitiate : &ServerNegotiation::OnToken;
  return {};
}

Status ServerNegotiation::CheckCertificate() {
  Result<Certificate> certificate = tls()->PeerCertificate();
  if (!certificate.ok()) return TurnFromCertificate(certificate.status());
  certificate_ = std::make_shared<const Certificate>(std::move(*certificate));
  const Result<std::string> name = Identify(security_.user_from_certificate, *certificate_);
  if (name.status().IsServiceUnavailable()) return Refuse(RpcErrorCode::kUnavailable, name.status());
  if (!name.ok()) return TurnFromCertificate(name.status());

  std::optional<Message> verdict;
  if (client_features_.takes_terms) {
    verdict.emplace(NewMessage(Message::NEGOTIATE)).add_authn_types()->mutable_certificate();
  }
  return Accept(RemoteUser(*name, RemoteUser::CLIENT_CERT, tls()->PeerPrincipal()), certificate_->expires, verdict);
}

Status ServerNegotiation::TurnFromCertificate(const Status& fault) {
  Message second_choice = NewMessage(Message::NEGOTIATE);
  second_choice.set_certificate_fault(fault.message());
  // Other clients do not wait for a verdict, and have gone on to their calls.
  if (!client_features_.takes_terms || !ChooseType(/*uses_tls=*/true, second_choice).ok()) {
    return Refuse(certificate_ != nullptr ? RpcErrorCode::kInvalidAuthenticationToken : RpcErrorCode::kUnauthorized,
                  fault);
  }
  KRPC_RETURN_IF_ERROR(SendStep(second_choice));
  return AwaitAuthentication();
}

Status ServerNegotiation::OnToken(const Message& message) {
  const bool is_jwt = type_ == Type::kJwt;
  KRPC_RETURN_IF_ERROR(ExpectStep(message, is_jwt ? Message::JWT_EXCHANGE : Message::TOKEN_EXCHANGE));
  return BlockOn(
      [this, token = is_jwt ? message.jwt_raw().jwt_data() : message.authn_token()] { return CheckToken(token); });
}

Status ServerNegotiation::CheckToken(const std::string& token) {
  const bool is_jwt = type_ == Type::kJwt;
  const std::shared_ptr<Authenticator>& authenticator = is_jwt ? security_.jwts : security_.signed_tokens;
  WallTime expires;
  const Result<std::string> name = Identify(*authenticator, token, expires);
  RpcErrorCode code = is_jwt ? RpcErrorCode::kInvalidJwt : RpcErrorCode::kInvalidAuthenticationToken;
  if (name.status().IsServiceUnavailable()) code = RpcErrorCode::kUnavailable;
  if (name.status().IsNotSupported()) code = RpcErrorCode::kUnauthorized;
  KRPC_RETURN_IF_ERROR(Refuse(code, name.status()));
  recheck_ = [authenticator, token, user = *name]() -> Result<Duration> {
    WallTime now_expires;
    const Result<std::string> now_named = Identify(*authenticator, token, now_expires);
    if (!now_named.ok() || *now_named != user) return Status::NotAuthorized("the token is no longer good");
    return LifetimeOf(now_expires);
  };
  return Accept(RemoteUser(*name, RemoteUser::AUTHN_TOKEN), expires,
                NewMessage(is_jwt ? Message::JWT_EXCHANGE : Message::TOKEN_EXCHANGE));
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
  if (!IsMechanism(chosen, kKerberosMechanism)) return CheckPlain(message.token());
  return BlockOn([this, token = message.token()] { return StepKerberos(token); });
}

Status ServerNegotiation::CheckPlain(const std::string& token) {
  const Result<std::string> claimed = UserOfPlainToken(token);
  if (!claimed.ok()) return Status::NotAuthorized(claimed.status().message());
  if (!peer_uid_ || policy_->is_trusting()) {
    return Accept(RemoteUser(*claimed), WallTime::max(), NewMessage(Message::SASL_SUCCESS));
  }
  return BlockOn([this] {
    return Accept(RemoteUserParts::OfUnixUser(*peer_uid_), WallTime::max(), NewMessage(Message::SASL_SUCCESS));
  });
}

Status ServerNegotiation::OnKerberosResponse(const Message& message) {
  KRPC_RETURN_IF_ERROR(ExpectStep(message, Message::SASL_RESPONSE));
  return BlockOn([this, token = message.token()] { return StepKerberos(token); });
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

  Result<KerberosTicket> ticket = kerberos_->PeerTicket();
  if (!ticket.ok()) return ticket.status();
  KRPC_RETURN_IF_ERROR(CheckUserName(ticket->user.username()));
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
  return Accept(std::move(ticket->user), ticket->expires, std::move(success));
}

Status ServerNegotiation::Accept(RemoteUser user, WallTime expires, std::optional<Message> last_step) {
  user_ = RemoteUserParts::WithCertificate(std::move(user), certificate_);
  // A handler may rely on the certificate even if it did not name the user.
  lifetime_ = LifetimeOf(certificate_ != nullptr ? std::min(expires, certificate_->expires) : expires);
  next_ = nullptr;
  client_may_be_calling_ = client_features_.is_ours;
  if (!last_step) return {};
  if (client_features_.takes_terms) {
    if (lifetime_ != kNoTimeout) terms_.set_lifetime_millis(lifetime_ / std::chrono::milliseconds(1));
    *last_step->mutable_terms() = terms_;
  }
  return SendStep(*last_step);
}

Status ServerNegotiation::OnContext(int32_t call_id, std::string_view body) {
  if (call_id != kConnectionContextCallId) return Status::IllegalState("the client sent no connection context");
  wire::ConnectionContext context;
  KRPC_RETURN_IF_ERROR(ParseMessage(body, &context).Prepend("bad connection context"));
  caller_id_ = context.caller_id();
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
    std::ignore = Send(ResponseFields{kNegotiationCallId, true}, MessageRef(ErrorBody(*MakeError(code, cause))));
  }
  return cause;
}

Status ServerNegotiation::RefuseForShutdown() {
  return Refuse(RpcErrorCode::kUnavailable, Status::NetworkError("the server is shutting down"));
}

Status ServerNegotiation::BlockOn(std::function<Status()> step) {
  Block([this, step = std::move(step)] { return Refuse(RpcErrorCode::kUnauthorized, step()); });
  return {};
}

}  // namespace krpc::internal
