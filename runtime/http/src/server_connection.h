#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/recycling.h"
#include "framing.h"
#include "gate.h"
#include "link.h"
#include "mailbox.h"
#include "server/session.h"
#include "server/stall_watch.h"
#include "server_exchange.h"

namespace krpc::http {

// A session of HTTP. Every connection begins as one, and is passed on to KRPC's own wire if its first byte says so.
class ServerConnection final : public internal::Session, private Mailbox {
 public:
  // An Acceptor.
  static std::shared_ptr<Session> Accept(internal::Accepted accepted);

  explicit ServerConnection(internal::Accepted accepted);

  // Any thread may call it.
  Status SendHeaders(int32_t call_id, std::span<const MetadataEntry> headers);

 private:
  friend class ServerExchange;

  // What other threads can leave to the loop.
  enum Chore : uint32_t { kStart = 1, kLeave = 2, kCloseWhenFlushed = 4, kCloseNow = 8, kAwaitBacklog = 16 };

  // Session.
  void Start() override { LeaveToLoop(kStart); }
  StreamCarrier& stream_carrier() override { return *this; }
  Result<internal::OutboundFrame> Encode(int32_t call_id, const internal::Answer& answer) override;
  internal::Ticket Enqueue(internal::OutboundFrame&& frame) override { return Post(std::move(frame)); }
  void SendQueued(bool /*more_follow*/) override { Ring(); }
  void StopBorrowing(internal::Ticket /*ticket*/) override {}
  size_t unsent_bytes() const override { return unsent_packet_bytes(); }
  void AwaitBacklog() override { LeaveToLoop(kAwaitBacklog); }
  bool can_be_asked_to_leave() const override { return true; }
  void AskToLeave() override { LeaveToLoop(kLeave); }
  void AnnounceDrain() override { LeaveToLoop(kLeave); }
  bool in_mid_request() const override { return admitted_ > 0; }
  void CloseWhenFlushed() override { LeaveToLoop(kCloseWhenFlushed); }
  void CloseNow() override { LeaveToLoop(kCloseNow); }

  // Mailbox.
  std::shared_ptr<const void> Share() override { return shared_from_this(); }
  void OnMail() override;

  void LeaveToLoop(Chore chore) {
    chores_ |= chore;
    Ring();
  }

  // All work on the loop is a turn: `step`, and then the sending that follows from it.
  void Turn(const std::function<void()>& step);
  void DoChores(uint32_t chores);
  void Flush();
  void WatchPeer();

  void Read();
  void ReadFirstByte();
  Status Take(std::string_view input);
  void BeginHttp();
  Exchange& OpenExchange();
  void DispatchCall(int32_t call_id, const internal::RequestHead& head, internal::Payload&& payload);
  void RefuseCall(int32_t call_id, const internal::RequestHead& head, size_t bytes, const internal::Error& error);

  void Linger();
  void Close();

  std::atomic<uint32_t> chores_ = 0;
  // Messages of streams that wait for the peer's window. It may keep that shut for ever, and go on reading the socket.
  internal::BufferPool unsent_messages_;

  // On the loop.
  Link link_;
  std::shared_ptr<const internal::ServerPolicy> policy_;  // From the first byte on.
  std::string first_bytes_;
  std::optional<Gate> gate_;
  // By number, so that calls which wait for the gate pass it in the order in which they came.
  std::map<int32_t, std::unique_ptr<ServerExchange>, std::less<>,
           internal::Recycling<std::pair<const int32_t, std::unique_ptr<ServerExchange>>>>
      exchanges_;
  std::unique_ptr<Framing> framing_;
  bool is_http2_ = false;
  int32_t last_number_ = 0;
  size_t arriving_ = 0;  // Exchanges whose calls wait for the peer to send more.
  size_t admitted_ = 0;  // Those that have passed the gate, and so keep the connection from being idle.

  TimePoint now_;  // When this turn began.
  TimePoint heard_at_;
  TimePoint blocked_since_ = kNoDeadline;
  bool has_progressed_ = false;
  bool awaits_backlog_ = false;
  bool is_lingering_ = false;
  Status failure_;  // It closes the connection at the end of the turn.
  internal::StallWatch stall_watch_;
  internal::LoopTimer handshake_timer_;
  internal::PacingTimer linger_timer_;
};

}  // namespace krpc::http
