#include "server_connection.h"

#include <glog/logging.h>
#include <sys/socket.h>

#include <cerrno>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "base/user_code.h"
#include "fields.h"
#include "http2.h"
#include "server/server_core.h"

namespace krpc::http {
namespace {

constexpr char kTlsHandshakeRecord = 0x16;
constexpr std::string_view kHttp2Start = "PRI ";

// The numbers of exchanges are never used twice, so a connection is asked to leave when half have been.
constexpr int32_t kLastNumber = INT32_MAX >> kDialectBits;

// To close a socket that the peer is still writing to would reset it, and could lose the last answer.
constexpr Duration kTimeToLinger = std::chrono::milliseconds(250);

}  // namespace

std::shared_ptr<internal::Session> ServerConnection::Accept(internal::Accepted accepted) {
  return std::make_shared<ServerConnection>(std::move(accepted));
}

ServerConnection::ServerConnection(internal::Accepted accepted)
    : Session(accepted),
      Mailbox(*loop(), server().answer_budget()),
      unsent_messages_(budget()->budget(), server().held_budget()),
      link_(
          *loop(), std::move(accepted.socket), [this] { Turn([this] { Read(); }); },
          [this] { Turn([this] { has_progressed_ = true; }); }),
      stall_watch_(*this, [this](const Status& cause) { Turn([&] { failure_ = cause; }); }),
      handshake_timer_(*loop()),
      linger_timer_(*loop()) {}

Result<internal::OutboundFrame> ServerConnection::Encode(int32_t call_id, const internal::Answer& answer) {
  return EncodeAnswer(call_id, answer, server().options().max_frame_bytes);
}

Status ServerConnection::SendHeaders(int32_t call_id, std::span<const MetadataEntry> headers) {
  std::string fields;
  KRPC_RETURN_IF_ERROR(AddMetadata(fields, headers));
  Post({.kind = Parcel::kHeaders, .call_id = call_id, .chunk = Chunk::Copy(fields, packet_pool())});
  Ring();
  return {};
}

void ServerConnection::Turn(const std::function<void()>& step) {
  if (closed()) return;
  const auto alive = Share();
  now_ = loop()->Now();
  try {
    step();
    if (is_broken()) failure_ = internal::OutOfMemory();
    if (failure_.ok() && link_.is_open()) Flush();
  } catch (...) {
    internal::LogCurrentException("the runtime");
    failure_ = internal::OutOfMemory();
  }
  if (failure_.ok() && link_.is_open()) return;
  Close();
  // A peer that merely went away is not news.
  if (failure_.ok() || failure_.IsNetworkError()) return;
  LOG_EVERY_T(WARNING, 1) << "closed the connection from " << internal::Quoted(remote_address().ToString()) << ": "
                          << internal::Quoted(failure_.ToString());
}

void ServerConnection::OnMail() {
  Turn([this] {
    // First, so that every answer which was given before a chore is seen before it.
    const uint32_t chores = chores_.exchange(0);
    TakeParcels([this](Parcel& parcel) {
      const auto found = exchanges_.find(parcel.call_id >> kDialectBits);
      if (found != exchanges_.end()) found->second->Open(parcel);
    });
    if (chores != 0) DoChores(chores);
  });
}

void ServerConnection::DoChores(uint32_t chores) {
  if ((chores & kStart) != 0) {
    link_.WatchReads(true);
    const Duration timeout = server().options().handshake_timeout;
    handshake_timer_.Set(internal::After(now_, timeout), [this, timeout] {
      Turn([&] { failure_ = Status::TimedOut("the handshake took over " + internal::DurationText(timeout)); });
    });
  }
  awaits_backlog_ |= (chores & kAwaitBacklog) != 0;
  const bool closes = (chores & (kCloseWhenFlushed | kCloseNow)) != 0;
  if (framing_ == nullptr) {
    if (closes) link_.Release();
    return;
  }
  if (closes || (chores & kLeave) != 0) framing_->Leave(/*at_once=*/closes);
  if (!closes) return;
  for (const auto& [number, exchange] : exchanges_) exchange->GiveUpUnlessAnswered();
  if ((chores & kCloseNow) == 0) return;
  Flush();
  link_.Release();
}

void ServerConnection::Flush() {
  if (is_lingering_) return;
  failure_ = link_.Send([this](std::string& output) { return framing_ ? framing_->Produce(output) : Status(); });
  if (!failure_.ok() || framing_ == nullptr) return;
  if (framing_->is_done() && !link_.is_busy()) return Linger();
  WatchPeer();
  if (awaits_backlog_ && !backlogged()) {
    awaits_backlog_ = false;
    OnBacklogShrunk();
  }
}

void ServerConnection::WatchPeer() {
  const bool reads = framing_->wants_input();
  link_.WatchReads(reads);
  if (!reads) heard_at_ = now_;  // The peer is not to blame for what we do not read.
  stall_watch_.NoteReading(arriving_ > 0 && reads ? heard_at_ : kNoDeadline);
  const bool has_progressed = std::exchange(has_progressed_, false);
  if (!link_.is_busy() && unsent_bytes() == 0) {
    blocked_since_ = kNoDeadline;
  } else if (has_progressed || blocked_since_ == kNoDeadline) {
    blocked_since_ = now_;
  }
  stall_watch_.NoteWriting(blocked_since_);
}

void ServerConnection::Read() {
  if (policy_ == nullptr) return ReadFirstByte();
  heard_at_ = now_;
  const int32_t number_before = last_number_;
  const Status read = link_.Receive([this](std::string_view input) { return is_lingering_ ? Status() : Take(input); });
  link_.NoteCallsRead(last_number_ - number_before);
  if (!read.ok()) failure_ = read;
  if (gate_ && gate_->has_expired()) framing_->Leave(/*at_once=*/false);
}

void ServerConnection::ReadFirstByte() {
  char first = 0;
  const ssize_t peeked = recv(link_.socket().fd(), &first, 1, MSG_PEEK | MSG_DONTWAIT);
  if (peeked < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (peeked <= 0) {
    link_.Release();
    return;
  }
  if (first != kTlsHandshakeRecord && (first < 'A' || first > 'Z')) {
    const auto session = server().own_acceptor()({server().shared_from_this(), loop(), link_.Release()});
    server().Adopt(session);
    if (server().is_stopping()) session->CloseNow();  // The drain may have listed the sessions without it.
    return;
  }
  policy_ = server().policy();
  if (first != kTlsHandshakeRecord) return Read();
  // A client with no certificate may have a token.
  failure_ = policy_->tls
                 ? link_.StartTls(*policy_->tls, {.verify_peer = TakesCertificates(*policy_), .defers_verdict = true})
                 : Status::NotSupported("the client began TLS, and the server's encryption is disabled");
}

Status ServerConnection::Take(std::string_view input) {
  if (framing_ != nullptr) return framing_->Receive(input);
  first_bytes_ += input;
  if (first_bytes_.size() < kHttp2Start.size()) return {};
  BeginHttp();
  return framing_->Receive(std::exchange(first_bytes_, {}));
}

void ServerConnection::BeginHttp() {
  handshake_timer_.Cancel();
  is_http2_ = first_bytes_.starts_with(kHttp2Start);
  const Framing::Opener opener = [this]() -> Exchange& { return OpenExchange(); };
  framing_ = is_http2_ ? std::make_unique<Http2>(opener) : ServeHttp1(opener);
  gate_.emplace(*this, policy_, link_, [this](const std::string& token, const Gate::Verdict& verdict) {
    Turn([&] {
      for (const auto& [number, exchange] : exchanges_) exchange->OnVerdict(token, verdict);
    });
  });
  Open({.encrypted = link_.tls() != nullptr});
  if (server().is_stopping()) AnnounceDrain();
}

Exchange& ServerConnection::OpenExchange() {
  if (last_number_ == kLastNumber) throw std::overflow_error("a connection stayed long after it was asked to leave");
  if (++last_number_ == kLastNumber / 2) AskToLeave();
  return *(exchanges_[last_number_] = std::make_unique<ServerExchange>(*this, *framing_, last_number_));
}

// These fail only for an id that is used twice.
void ServerConnection::DispatchCall(int32_t call_id, const internal::RequestHead& head, internal::Payload&& payload) {
  std::ignore = Dispatch(call_id, head, std::move(payload), now_, /*more_follow=*/true);
}

void ServerConnection::RefuseCall(int32_t call_id, const internal::RequestHead& head, size_t bytes,
                                  const internal::Error& error) {
  std::ignore = Refuse(call_id, head, bytes, error);
}

void ServerConnection::Linger() {
  if (!std::exchange(is_lingering_, true)) {
    link_.socket().ShutDownWriting();
    link_.WatchReads(true);
    stall_watch_.NoteWriting(now_);
  }
  linger_timer_.Set(kTimeToLinger, [this] {
    Turn([this] {
      if (link_.socket().HasUnsentBytes()) return Linger();
      link_.Release();
    });
  });
}

void ServerConnection::Close() {
  OnClosed();
  link_.Release();
  stall_watch_.Stop();
  handshake_timer_.Cancel();
  linger_timer_.Cancel();
  gate_.reset();
  framing_ = nullptr;
  exchanges_.clear();
  Seal();
  server().Forget(*this);
}

}  // namespace krpc::http
