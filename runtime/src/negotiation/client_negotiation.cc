#include "negotiation/client_negotiation.h"

#include <krpc/remote_error.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/text.h"
#include "negotiation/sasl_plain.h"

namespace krpc::internal {
namespace {

using wire::Negotiate;

Status StatusOfRefusal(std::string_view body) {
  Result<RemoteError> parsed = RemoteError::Parse(body);
  if (!parsed.ok()) return parsed.status().Prepend("the server refused the connection with an unreadable error");
  const auto error = std::make_shared<const RemoteError>(std::move(*parsed));
  StatusCode code = StatusCode::kRuntimeError;
  if (error->code() == RpcErrorCode::kUnauthorized || error->code() == RpcErrorCode::kInvalidAuthenticationToken) {
    code = StatusCode::kNotAuthorized;
  } else if (error->code() == RpcErrorCode::kUnavailable) {
    code = StatusCode::kServiceUnavailable;
  }
  return {code, "the server refused the connection: " + Quoted(error->message()), Execution::kNotRun, error};
}

}  // namespace

ClientNegotiation::ClientNegotiation(std::string user)
    : user_(std::move(user)), reader_(kMaxFrameBytes, std::make_shared<BufferPool>()) {
  output() = kConnectionHeader;
  Negotiate offer;
  offer.set_step(Negotiate::NEGOTIATE);
  offer.add_supported_features(Negotiate::APPLICATION_FEATURE_FLAGS);
  offer.add_authn_types()->mutable_sasl();
  Send(RequestFields{kNegotiationCallId}, offer);
}

Status ClientNegotiation::Feed(std::string_view& input) {
  while (!done()) {
    const Result<FrameEvent> event = reader_.Next(input);
    if (!event.ok()) return event.status().Prepend("the peer does not seem to be a KRPC server");
    if (*event != FrameEvent::kFrame) break;
    KRPC_RETURN_IF_ERROR(OnFrame(reader_.header(), reader_.TakePayload().message()));
  }
  return {};
}

Status ClientNegotiation::OnFrame(const wire::ResponseHeader& header, std::string_view body) {
  if (header.call_id() != kNegotiationCallId) {
    return Status::IllegalState("the server sent call id " + std::to_string(header.call_id()) + " in negotiation");
  }
  if (header.is_error()) return StatusOfRefusal(body);
  Negotiate reply;
  KRPC_RETURN_IF_ERROR(ParseMessage(body, &reply).Prepend("the server sent a bad negotiation message"));
  const Negotiate::Step expected = state_ == State::kAwaitingNegotiate ? Negotiate::NEGOTIATE : Negotiate::SASL_SUCCESS;
  if (reply.step() != expected) {
    return Status::NotAuthorized("the server sent step " + Negotiate::Step_Name(reply.step()) + " in place of " +
                                 Negotiate::Step_Name(expected));
  }
  if (state_ == State::kAwaitingNegotiate) return OnNegotiate(reply);
  OnSaslSuccess();
  return {};
}

Status ClientNegotiation::OnNegotiate(const Negotiate& reply) {
  server_checks_features_ = std::ranges::count(reply.supported_features(), Negotiate::APPLICATION_FEATURE_FLAGS) > 0;
  if (!std::ranges::all_of(reply.authn_types(), [](const auto& type) { return type.has_sasl(); })) {
    return Status::NotAuthorized("the server chose a type of authentication that was not offered");
  }
  if (std::ranges::none_of(reply.sasl_mechanisms(), [](const auto& it) { return IsPlainMechanism(it.mechanism()); })) {
    return Status::NotAuthorized("the server does not accept PLAIN, the only mechanism that this client has");
  }
  Negotiate initiate;
  initiate.set_step(Negotiate::SASL_INITIATE);
  initiate.set_token(PlainToken(user_));
  initiate.add_sasl_mechanisms()->set_mechanism(std::string(kPlainMechanism));
  Send(RequestFields{kNegotiationCallId}, initiate);
  state_ = State::kAwaitingSaslSuccess;
  return {};
}

void ClientNegotiation::OnSaslSuccess() {
  wire::ConnectionContext context;
  context.mutable_user()->set_real_user(user_);
  Send(RequestFields{kConnectionContextCallId}, context);
  state_ = State::kDone;
}

}  // namespace krpc::internal
