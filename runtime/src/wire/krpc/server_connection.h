#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "server/session.h"
#include "server/stall_watch.h"
#include "wire/krpc/connection.h"
#include "wire/krpc/frame_reader.h"
#include "wire/krpc/handshake.h"
#include "wire/krpc/server_negotiation.h"

namespace krpc::internal {

// A session on Kudu's wire. It reads on its loop only.
class ServerConnection final : public Session, private Connection {
 public:
  // An Acceptor.
  static std::shared_ptr<Session> Accept(Accepted accepted);

  explicit ServerConnection(Accepted accepted);

 private:
  enum : uint32_t {
    kStart = kFirstFreeChore,
    kResume = kStart << 1,
    kCloseWhenFlushed = kStart << 2,
    kCloseNow = kStart << 3,
    kAnnounceDrain = kStart << 4
  };

  // What a connection needs only until it has negotiated.
  struct Opening {
    Socket socket;
    HandshakePermit permit;
    std::shared_ptr<ServerNegotiation> negotiation{};
    std::optional<Handshake> handshake{};
  };

  // What it needs only while a request waits for room.
  struct Pause {
    explicit Pause(EventLoop& loop) : timer(loop) {}

    PacingTimer timer;
    std::string input;  // Which had been read by then.
  };

  // Session.
  void Start() override { LeaveToLoop(kStart); }
  StreamCarrier& stream_carrier() override { return *this; }
  Result<OutboundFrame> Encode(int32_t call_id, const Answer& answer) override;
  Ticket Enqueue(OutboundFrame&& frame) override { return sender().Enqueue(std::move(frame)); }
  void SendQueued(bool more_follow) override { more_follow && !sender().has_full_batch() ? FlushSoon() : Flush(); }
  void StopBorrowing(Ticket ticket) override { sender().StopBorrowing(ticket); }
  size_t unsent_bytes() const override { return sender().unsent_bytes(); }
  void AwaitBacklog() override;
  bool can_be_asked_to_leave() const override { return has_lanes_; }
  void AskToLeave() override;
  void AnnounceDrain() override;
  bool in_mid_request() const override { return frames_.in_mid_frame(); }
  void CloseWhenFlushed() override { LeaveToLoop(kCloseWhenFlushed); }
  void CloseNow() override { LeaveToLoop(kCloseNow); }

  // Connection.
  std::shared_ptr<const void> Share() override { return shared_from_this(); }
  void OnReadable() override;
  void DoChores(uint32_t chores) override;
  void OnWritesBlocked(bool blocked) override;
  void OnFlushed() override;

  // Closes the connection if `step` fails or throws. Bytes that were read and not parsed are gone by then.
  void CloseUnless(const auto& step);
  void CloseFor(const Status& cause);
  void Close();

  void Negotiate();
  void EndNegotiation();
  Status OnNegotiated(const Handshake::Established& established, const ServerNegotiation& negotiation);
  void Resume();
  // An empty frame, which the loop then writes.
  void SendNotice(int32_t call_id);

  Status Parse(std::string_view input);
  Status OnEvent(FrameEvent event, TimePoint now, bool more_follow);
  void OnStreamEvent(FrameEvent event);
  Status AskForRoom(int32_t call_id, const RequestHead& head, TimePoint now);
  Status EndPause();

  // On the loop.
  std::unique_ptr<Opening> opening_;
  FrameReader<wire::RequestHeader> frames_;
  std::unique_ptr<Pause> pause_;
  TimePoint paused_at_ = kNoDeadline;  // When the request that is arriving first did.
  StallWatch stall_watch_;
  bool has_lanes_ = false;
  bool takes_metadata_ = false;
  bool closing_ = false;
  bool has_announced_drain_ = false;
  TimePoint showed_life_at_ = opened();

  bool fails_over_ = false;  // Fixed before the first call.

  // Whether the loop wants to hear when the backlog has shrunk.
  std::atomic<bool> awaiting_flush_ = false;
};

}  // namespace krpc::internal
