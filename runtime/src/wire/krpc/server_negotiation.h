#pragma once

#include <krpc/remote_error.h>
#include <krpc/remote_user.h>

#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "security/kerberos.h"
#include "security/policy.h"
#include "wire/krpc/frame_reader.h"
#include "wire/krpc/negotiation.h"

namespace krpc::internal {

struct ClientFeatures {
  bool is_ours = false;  // Of any release of KRPC, and so not Kudu's.
  bool takes_terms = false;
  bool has_lanes = false;
  bool takes_metadata = false;
  bool fails_over = false;
  const Codec* codec = nullptr;
};

class ServerNegotiation final : public Negotiation {
 public:
  // `peer_uid` is the kernel's word, on a Unix socket. `terms` lack only the lifetime.
  ServerNegotiation(std::shared_ptr<const ServerPolicy> policy, const Address& local, const Address& peer,
                    std::optional<uid_t> peer_uid = {}, wire::Terms terms = {}, std::vector<const Codec*> codecs = {});

  bool done() const override { return done_; }

  const RemoteUser& user() const { return user_; }
  // How long the user's credentials had left when they were accepted.
  Duration lifetime() const { return lifetime_; }
  ClientFeatures client_features() const { return client_features_; }

  // Whether a client of KRPC has been accepted, and so may be sending calls. It may be asked during a blocking step.
  bool client_may_be_calling() const { return client_may_be_calling_; }
  // Tells such a client that none of them will run, and gives a failure.
  Status RefuseForShutdown();

  // 0 if the client gave none.
  uint64_t caller_id() const { return caller_id_; }

  // Checks the client's token again, and gives how long it now has left. It may block. Null if there was no token.
  using Recheck = std::function<Result<Duration>()>;
  const Recheck& recheck() const { return recheck_; }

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

  // Picks the first type that both sides have and that has not failed, and puts it in `reply`.
  Status ChooseType(bool uses_tls, Message& reply);
  Status ListMechanisms(Message& reply) const;
  Status AwaitAuthentication();
  Status CheckCertificate();
  Status TurnFromCertificate(const Status& fault);
  Status CheckToken(const std::string& token);
  Status CheckPlain(const std::string& token);
  Status StepKerberos(std::string_view token);
  // Tells the client so with `last_step`, if there is one.
  Status Accept(RemoteUser user, WallTime expires, std::optional<Message> last_step);
  Status OnContext(int32_t call_id, std::string_view body);

  // Tells the client, the first time, and returns `cause`. Success passes through.
  Status Refuse(RpcErrorCode code, Status cause);
  // Runs `step` where it may block. A failure is sent as kUnauthorized, unless it has been refused already.
  Status BlockOn(std::function<Status()> step);

  const std::shared_ptr<const ServerPolicy> policy_;
  const ServerSecurity& security_;
  const bool peer_is_local_;
  const bool peer_is_trusted_;
  const std::optional<uid_t> peer_uid_;
  wire::Terms terms_;
  const std::vector<const Codec*> codecs_;

  size_t header_bytes_read_ = 0;
  FrameReader<wire::RequestHeader> reader_;
  // Null once the user is known, when only the connection context is left.
  Status (ServerNegotiation::*next_)(const Message&) = &ServerNegotiation::OnNegotiate;
  ClientFeatures client_features_;
  std::set<Type> offered_types_;  // Not the offer itself, which a stranger can make megabytes large.
  Type type_ = Type::kSasl;
  bool will_encrypt_ = false;
  bool tls_flight_sent_ = false;
  std::shared_ptr<const Certificate> certificate_;
  std::unique_ptr<KerberosSession> kerberos_;
  std::string nonce_;
  RemoteUser user_;
  Duration lifetime_ = kNoTimeout;
  Recheck recheck_;
  uint64_t caller_id_ = 0;
  std::atomic<bool> client_may_be_calling_ = false;
  bool refused_ = false;
  bool done_ = false;
};

}  // namespace krpc::internal
