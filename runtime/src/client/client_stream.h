#pragma once

#include <atomic>
#include <memory>

#include "call/stream.h"
#include "client/outbound_call.h"

namespace krpc::internal {

// A stream at its caller. It and its call keep each other alive until the call has ended.
class ClientStream final : public Stream {
 public:
  ClientStream(const Target& target, std::shared_ptr<OutboundCall> call, Streaming kind, const CallOptions& options);

  using Stream::SetLimits;

  // For its call, as that ends. The first adds what only the stream knows: why it cancelled the call, if it did, and
  // that the handler ran, if that has been heard from.
  void Explain(Outcome& outcome) const;
  void OnCallEnded(const Status& status, bool is_answer);

 private:
  Status ReadResponse(google::protobuf::MessageLite* response) override { return call_->ReadResponse(response); }
  void OnEndRead() override;
  void OnFailed() override { call_->Cancel(); }
  Status PeersFailure(std::string_view text) const override;
  void CountBytes(size_t received, size_t sent) override;
  void Resume(Continuation coroutine) override;

  const StreamHome own_home_;
  const std::shared_ptr<OutboundCall> call_;  // It keeps the client's core alive.
  Executor* const executor_;
  std::atomic<bool> has_attachments_to_deliver_ = false;
};

}  // namespace krpc::internal
