#pragma once

#include <memory>

#include "call/responder.h"
#include "call/stream.h"
#include "server/hosted_method.h"

namespace krpc::internal {

class Session;

// A stream at its handler.
class ServerStream final : public Stream {
 public:
  // On the session's loop.
  static std::shared_ptr<ServerStream> Create(std::shared_ptr<Session> session, HostedMethod& method, int32_t call_id,
                                              TimePoint deadline);
  ServerStream(std::shared_ptr<Session> session, HostedMethod& method, int32_t call_id);
  ~ServerStream() override;

  using Stream::failure;

  // Ends it, as its call is about to be answered. If it has failed, `answer` becomes an error.
  void Conclude(Answer& answer);

  // The caller has gone.
  void Abandon(const Status& why) { End(failure().ok() ? why : Status(), /*discards=*/true); }

 private:
  void OnFailed() override;
  Status PeersFailure(std::string_view text) const override;
  void CountBytes(size_t received, size_t sent) override;
  Status Parse(std::string_view bytes, google::protobuf::MessageLite* message) override;

  const int32_t id_;
  const std::shared_ptr<Session> session_;
  HostedMethod& method_;
  size_t parsed_bytes_ = 0;  // What the last message counts for. The reader's.
};

}  // namespace krpc::internal
