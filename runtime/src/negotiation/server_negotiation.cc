#include "negotiation/server_negotiation.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "framing/error_body.h"
#include "negotiation/sasl_plain.h"

namespace krpc::internal {

using wire::Negotiate;

ServerNegotiation::ServerNegotiation() : reader_(kMaxFrameBytes, std::make_shared<BufferPool>()) {}

Status ServerNegotiation::Feed(std::string_view& input) {
  KRPC_RETURN_IF_ERROR(ReadConnectionHeader(input));
  while (!done()) {
    const Result<FrameEvent> event = reader_.Next(input);
    if (!event.ok()) return event.status();
    if (*event != FrameEvent::kFrame) break;
    KRPC_RETURN_IF_ERROR(OnFrame(reader_.header().call_id(), reader_.TakePayload().message()));
  }
  return {};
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

Status ServerNegotiation::OnFrame(int32_t call_id, std::string_view body) {
  if (state_ == State::kAwaitingContext) return OnContext(call_id, body);
  if (call_id != kNegotiationCallId) {
    return Refuse(RpcErrorCode::kInvalidRpcHeader,
                  Status::IllegalState("call id " + std::to_string(call_id) + " was sent in negotiation"));
  }
  Negotiate message;
  if (const Status parsed = ParseMessage(body, &message); !parsed.ok()) {
    return Refuse(RpcErrorCode::kDeserializingRequest, parsed.Prepend("bad negotiation message"));
  }
  const Negotiate::Step expected =
      state_ == State::kAwaitingNegotiate ? Negotiate::NEGOTIATE : Negotiate::SASL_INITIATE;
  Status handled;
  if (message.step() != expected) {
    handled = Status::NotAuthorized("step " + Negotiate::Step_Name(message.step()) + " was sent in place of " +
                                    Negotiate::Step_Name(expected));
  } else {
    handled = state_ == State::kAwaitingNegotiate ? OnNegotiate(message) : OnSaslInitiate(message);
  }
  return handled.ok() ? handled : Refuse(RpcErrorCode::kUnauthorized, handled);
}

Status ServerNegotiation::OnNegotiate(const Negotiate& offer) {
  const auto& types = offer.authn_types();
  if (!types.empty() && std::ranges::none_of(types, [](const auto& type) { return type.has_sasl(); })) {
    return Status::NotAuthorized("the client did not offer SASL, the only type of authentication that this server has");
  }
  Negotiate reply;
  reply.set_step(Negotiate::NEGOTIATE);
  reply.add_supported_features(Negotiate::APPLICATION_FEATURE_FLAGS);
  reply.add_authn_types()->mutable_sasl();
  reply.add_sasl_mechanisms()->set_mechanism(std::string(kPlainMechanism));
  Send(ResponseFields{kNegotiationCallId}, reply);
  state_ = State::kAwaitingSaslInitiate;
  return {};
}

Status ServerNegotiation::OnSaslInitiate(const Negotiate& initiate) {
  if (initiate.sasl_mechanisms_size() != 1 || !IsPlainMechanism(initiate.sasl_mechanisms(0).mechanism())) {
    return Status::NotAuthorized("the client must choose one SASL mechanism, and this server has only PLAIN");
  }
  Result<std::string> user = UserOfPlainToken(initiate.token());
  if (!user.ok()) return Status::NotAuthorized(user.status().message());
  user_ = RemoteUser(std::move(*user));
  Negotiate reply;
  reply.set_step(Negotiate::SASL_SUCCESS);
  Send(ResponseFields{kNegotiationCallId}, reply);
  state_ = State::kAwaitingContext;
  return {};
}

Status ServerNegotiation::OnContext(int32_t call_id, std::string_view body) {
  if (call_id != kConnectionContextCallId) return Status::IllegalState("the client sent no connection context");
  wire::ConnectionContext context;
  KRPC_RETURN_IF_ERROR(ParseMessage(body, &context).Prepend("bad connection context"));
  state_ = State::kDone;
  return {};
}

Status ServerNegotiation::Refuse(RpcErrorCode code, Status cause) {
  Send(ResponseFields{kNegotiationCallId, true}, MessageRef(ErrorBody(code, cause)));
  return cause;
}

}  // namespace krpc::internal
