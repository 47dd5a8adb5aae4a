#pragma once

#include <krpc/remote_error.h>
#include <krpc/remote_user.h>

#include "framing/frame_reader.h"
#include "negotiation/negotiation.h"

namespace krpc::internal {

class ServerNegotiation final : public Negotiation {
 public:
  ServerNegotiation();

  Status Feed(std::string_view& input) override;
  bool done() const override { return state_ == State::kDone; }

  const RemoteUser& user() const { return user_; }

 private:
  enum class State { kAwaitingNegotiate, kAwaitingSaslInitiate, kAwaitingContext, kDone };

  Status ReadConnectionHeader(std::string_view& input);
  Status OnFrame(int32_t call_id, std::string_view body);
  Status OnNegotiate(const wire::Negotiate& offer);
  Status OnSaslInitiate(const wire::Negotiate& initiate);
  Status OnContext(int32_t call_id, std::string_view body);

  // Tells the client, and returns `cause`.
  Status Refuse(RpcErrorCode code, Status cause);

  size_t header_bytes_read_ = 0;
  FrameReader<wire::RequestHeader> reader_;
  State state_ = State::kAwaitingNegotiate;
  RemoteUser user_;
};

}  // namespace krpc::internal
