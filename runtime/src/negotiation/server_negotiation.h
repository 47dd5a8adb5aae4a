#pragma once

#include <krpc/remote_error.h>
#include <krpc/remote_user.h>

#include <memory>
#include <string>

#include "framing/frame_reader.h"
#include "negotiation/negotiation.h"
#include "negotiation/policy.h"
#include "security/kerberos.h"

namespace krpc::internal {

class ServerNegotiation final : public Negotiation {
 public:
  ServerNegotiation(std::shared_ptr<const ServerPolicy> policy, const Address& local, const Address& peer);

  bool done() const override { return done_; }

  const RemoteUser& user() const { return user_; }

 private:
  using Message = wire::Negotiate;
  using Type = Message::AuthenticationType::TypeCase;

  Status Consume(std::string_view& input) override;
  Status ReadConnectionHeader(std::string_view& input);
  Status SendStep(const Message& message) { return Send(ResponseFields{kNegotiationCallId}, message); }

  // Each takes one message from the client. A failure is sent as kUnauthorized, unless it has been refused already.
  Status OnNegotiate(const Message& offer);
  Status OnTlsFlight(const Message& message);
  Status OnToken(const Message& message);
  Status OnSaslInitiate(const Message& message);
  Status OnKerberosResponse(const Message& message);

  Result<Type> ChooseType(const Message& offer, bool uses_tls) const;
  Status ListMechanisms(Message& reply) const;
  Status AwaitAuthentication();
  Status CheckToken(const std::string& token);
  Status StepKerberos(std::string_view token);
  Status Accept(Result<RemoteUser> user, RpcErrorCode code_if_not);
  Status OnContext(int32_t call_id, std::string_view body);

  // Tells the client, the first time, and returns `cause`. Success passes through.
  Status Refuse(RpcErrorCode code, Status cause);

  const std::shared_ptr<const ServerPolicy> policy_;
  const ServerSecurity& security_;
  const bool peer_is_local_;
  const bool peer_is_trusted_;

  size_t header_bytes_read_ = 0;
  FrameReader<wire::RequestHeader> reader_;
  // Null once the user is known, when only the connection context is left.
  Status (ServerNegotiation::*next_)(const Message&) = &ServerNegotiation::OnNegotiate;
  Type type_ = Type::kSasl;
  bool will_encrypt_ = false;
  bool tls_flight_sent_ = false;
  std::unique_ptr<KerberosSession> kerberos_;
  std::string nonce_;
  RemoteUser user_;
  bool refused_ = false;
  bool done_ = false;
};

}  // namespace krpc::internal
