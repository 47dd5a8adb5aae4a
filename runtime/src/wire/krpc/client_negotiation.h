#pragma once

#include <memory>
#include <string>

#include "security/kerberos.h"
#include "security/policy.h"
#include "wire/krpc/frame_reader.h"
#include "wire/krpc/negotiation.h"

namespace krpc::internal {

// The status of a connection that the server refused with the error in `body`.
Status StatusOfRefusal(std::string_view body);

struct ServerFeatures {
  bool checks_required_features = true;
  bool takes_cancels = true;
  bool takes_metadata = true;
  bool gives_terms = true;
  bool answers_pings = false;
  bool has_lanes = true;
  bool has_streams = true;
  const Codec* codec = nullptr;
};

class ClientNegotiation final : public Negotiation {
 public:
  // `server_name` is what its certificate and Kerberos principal must say. `is_local` means on this machine.
  ClientNegotiation(std::shared_ptr<const ClientPolicy> policy, std::string server_name, bool is_local,
                    uint64_t caller_id = 0, std::shared_ptr<TlsResumption> resumption = nullptr,
                    const Codec* codec = nullptr);

  bool done() const override { return next_ == nullptr; }

  ServerFeatures server_features() const;
  // Empty unless the server gives them.
  const wire::Terms& terms() const { return terms_; }
  // How long until the credentials of either side expire, as far as is known.
  Duration lifetime() const;

 private:
  using Message = wire::Negotiate;
  using Type = Message::AuthenticationType::TypeCase;

  Status Consume(std::string_view& input) override;
  Status SendStep(const Message& message) { return Send(RequestFields{kNegotiationCallId}, message); }

  // Each takes one message from the server.
  Status OnNegotiate(const Message& message);
  Status OnTlsFlight(const Message& message);
  Status OnCertificateVerdict(const Message& message);
  Status OnTokenAccepted(const Message& message);
  Status OnKerberosChallenge(const Message& message);
  Status OnSaslSuccess(const Message& message);

  Status SendOffer();
  Status TakeChoice(const Message& message);
  Status CheckEncryption() const;
  Status ContinueTls(std::string_view flight);
  Status Authenticate();
  Status SendToken();
  Status StartSasl();
  Status StartKerberos();
  Status StartPlain(const Status& why_not_kerberos);
  Status StepKerberos(Message message, std::string_view challenge);
  Status CheckChannelBindings(const Message& success) const;
  // `acceptance` is the server's last step.
  Status SendContext(const Message& acceptance, std::string wrapped_nonce = {});
  bool ServerOffers(std::string_view mechanism) const;

  const std::shared_ptr<const ClientPolicy> policy_;
  const std::string server_name_;
  const uint64_t caller_id_;
  const std::shared_ptr<TlsResumption> resumption_;
  const Codec* const codec_;
  // Another machine, with no CA to verify it by, and no leave to do without.
  const bool needs_kerberos_;
  FrameReader<wire::ResponseHeader> reader_;
  Status (ClientNegotiation::*next_)(const Message&) = &ClientNegotiation::OnNegotiate;  // Null at the end.
  Message offer_;
  Message reply_;
  Message choice_;  // The reply, or the second choice that followed it.
  wire::Terms terms_;
  WallTime server_expires_ = WallTime::max();
  Type type_ = Type::kSasl;
  std::unique_ptr<KerberosSession> kerberos_;
};

}  // namespace krpc::internal
