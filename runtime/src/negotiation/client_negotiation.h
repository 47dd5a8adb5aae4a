#pragma once

#include <string>

#include "framing/frame_reader.h"
#include "negotiation/negotiation.h"

namespace krpc::internal {

class ClientNegotiation final : public Negotiation {
 public:
  explicit ClientNegotiation(std::string user);

  Status Feed(std::string_view& input) override;
  bool done() const override { return state_ == State::kDone; }

  // Whether the server checks the features that a call requires.
  bool server_checks_features() const { return server_checks_features_; }

 private:
  enum class State { kAwaitingNegotiate, kAwaitingSaslSuccess, kDone };

  Status OnFrame(const wire::ResponseHeader& header, std::string_view body);
  Status OnNegotiate(const wire::Negotiate& reply);
  void OnSaslSuccess();

  const std::string user_;
  FrameReader<wire::ResponseHeader> reader_;
  State state_ = State::kAwaitingNegotiate;
  bool server_checks_features_ = false;
};

}  // namespace krpc::internal
