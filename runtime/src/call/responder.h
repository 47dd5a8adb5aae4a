#pragma once

#include <krpc/metadata.h>
#include <krpc/result.h>

#include <cstdint>
#include <span>

#include "call/error.h"
#include "call/outbound.h"

namespace krpc::internal {

// What a call is answered with. It refers to what it was made from.
struct Answer {
  Error error{};  // Null for a success.
  MessageRef message{std::string_view()};
  std::span<const Sidecar> sidecars{};
  std::span<const MetadataEntry> metadata{};
};

// How a server's answers get to one peer: a wire's side of a connection. Any thread may call it.
class Responder {
 public:
  virtual ~Responder() = default;

  // Fails if this wire cannot carry the answer. It sends nothing, so that the outcome can be recorded first.
  virtual Result<OutboundFrame> Encode(int32_t call_id, const Answer& answer) = 0;

  // Queues a frame, under the session's lock.
  virtual Ticket Enqueue(OutboundFrame&& frame) = 0;
  // Sends what is queued. If `more_follow`, it may wait a moment to go with them.
  virtual void SendQueued(bool more_follow) = 0;
  // Copies what is unsent of a frame's borrowed sidecars.
  virtual void StopBorrowing(Ticket ticket) = 0;

  virtual size_t unsent_bytes() const = 0;
  // Has the session told when it is no longer backlogged.
  virtual void AwaitBacklog() = 0;

  // On the loop. The second asks the peer to close once its calls have ended.
  virtual bool can_be_asked_to_leave() const = 0;
  virtual void AskToLeave() = 0;
  virtual bool in_mid_request() const = 0;

  // Tells the peer, once, that the server is draining. On the loop, that goes before any later answer.
  virtual void AnnounceDrain() = 0;

  // Each leaves its work to the loop. The first takes no more calls, and closes once its answers have been sent.
  virtual void CloseWhenFlushed() = 0;
  virtual void CloseNow() = 0;
};

}  // namespace krpc::internal
