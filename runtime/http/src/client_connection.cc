#include "client_connection.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/scope_guard.h"
#include "base/text.h"
#include "base/time.h"
#include "base/user_code.h"
#include "client/peer.h"
#include "fields.h"
#include "io/host_header.h"

namespace krpc::http {
namespace {

// Only its issuer knows how long a token lasts, so a lane gives way to one with a fresh token this often.
constexpr Duration kTimeWithOneToken = std::chrono::minutes(1);

// For a connection's first call, so that a server which takes none cannot keep calls going round.
constexpr int kMostMovesOfFirstCall = 3;

// The rules of KRPC's own wire.
Status CheckMayCall(const internal::ClientPolicy& policy, bool uses_tls, bool is_local) {
  const ClientSecurity& security = policy.security;
  if (uses_tls && !policy.tls) return Status::InvalidArgument("grpcs:// needs TLS, but encryption is disabled");
  if (!uses_tls && (policy.verifies_server() || security.encryption == Requirement::kRequired)) {
    return Status::NotAuthorized("grpc:// is not encrypted, and this client has a CA or requires TLS; use grpcs://");
  }
  if (!is_local && !policy.verifies_server() && !policy.is_trusting()) {
    return Status::NotAuthorized(
        "the server is on another machine, and this client has nothing to verify it by. Use grpcs:// with a CA "
        "(security.tls.ca_file), or else set security.allow_unauthenticated");
  }
  if (security.authentication == Requirement::kRequired && !security.jwt && !internal::HasCertificate(security.tls)) {
    return Status::NotAuthorized("authentication is required, and for gRPC that takes a certificate or a JWT");
  }
  return {};
}

// Keeps what the request of a call that has moved to another connection refers to.
struct MovedCall final : internal::CallSink {
  MovedCall(std::shared_ptr<CallSink> sink, internal::Block block)
      : CallSink(&sink->control()), moves(MovesOf(*sink) + 1), caller(std::move(sink)), packet(std::move(block)) {}

  static int MovesOf(const CallSink& sink) {
    const auto* const moved = dynamic_cast<const MovedCall*>(&sink);
    return moved != nullptr ? moved->moves : 0;
  }

  void Complete(internal::Outcome&& outcome, internal::WakeBatch& wake) override {
    caller->Complete(std::move(outcome), wake);
  }

  int moves;
  std::shared_ptr<CallSink> caller;
  internal::Block packet;
  std::vector<MetadataEntry> metadata;
};

}  // namespace

std::shared_ptr<void> ClientConnection::Dial(internal::Dialed dialed, Done done) {
  const bool has_token = dialed.peer->client().policy()->security.jwt != nullptr;
  const auto lane =
      std::make_shared<ClientConnection>(dialed,
                                         Terms{.encrypted = dialed.peer->address().scheme() == Address::Scheme::kGrpcs,
                                               .checks_required_features = false,
                                               .lifetime = has_token ? kTimeWithOneToken : kNoTimeout},
                                         std::move(done));
  dialed.permit.AwaitPeer();
  dialed.loop->Post([lane, is_local = dialed.is_local] {
    if (lane->done_ != nullptr) lane->Turn([&] { return lane->BeginHandshake(is_local); });
  });
  return {lane.get(), [lane](void* /*same*/) {
            if (std::exchange(lane->done_, nullptr) != nullptr) lane->TearDown();
          }};
}

ClientConnection::ClientConnection(internal::Dialed& dialed, const Terms& terms, Done done)
    : Lane(dialed.peer, dialed.loop, terms),
      Mailbox(*loop(), client().buffers()),
      buffers_(std::make_shared<internal::BufferPool>(SIZE_MAX, client().buffers())),
      link_(
          *loop(), std::move(dialed.socket), [this] { Turn([this] { return Read(); }); },
          [this] { Turn([] { return Status(); }); }),
      done_(std::move(done)),
      handshake_timer_(*loop()) {}

Status ClientConnection::BeginHandshake(bool is_local) {
  const std::shared_ptr<const internal::ClientPolicy> policy = client().policy();
  KRPC_RETURN_IF_ERROR(CheckMayCall(*policy, terms().encrypted, is_local));
  const Duration timeout = client().options().connect_timeout;
  handshake_timer_.Set(internal::After(loop()->Now(), timeout), [this, timeout] {
    Turn([&] { return Status::TimedOut("the handshake took over " + internal::DurationText(timeout)); });
  });
  const Address& address = peer().address();
  AddField(common_fields_, ":method", "POST");
  AddField(common_fields_, ":scheme", terms().encrypted ? "https" : "http");
  AddField(common_fields_, ":authority",
           address.is_unix() ? peer().server_name() : Address(peer().server_name(), address.port()).ToString());
  AddField(common_fields_, "content-type", "application/grpc");
  AddField(common_fields_, "te", "trailers");
  AddField(common_fields_, "grpc-accept-encoding", "gzip");
  if (policy->security.jwt) {
    getting_token_ = client().authentication_pool().Run<Result<std::string>>(
        loop(), policy->security.jwt, [this](const Result<std::string>& token) {
          Turn([&] {
            getting_token_ = nullptr;
            if (!token.ok()) return token.status().Prepend("cannot get a JWT");
            has_token_ = true;
            const std::array<MetadataEntry, 1> bearer{{{"authorization", "Bearer " + *token}}};
            return AddMetadata(common_fields_, bearer);
          });
        });
  }
  return Connect(*policy);
}

Status ClientConnection::Connect(const internal::ClientPolicy& policy) {
  link_.WatchReads(true);
  if (!terms().encrypted) return {};
  const std::string& name = peer().server_name();
  const bool verifies = policy.verifies_server();
  return link_.StartTls(*policy.tls, {.verify_peer = verifies,
                                      .peer_name = verifies && policy.security.check_server_name ? name : "",
                                      .protocols = "\2h2",
                                      .indicated_name = internal::IsNumericHost(name) ? "" : name});
}

Result<internal::OutboundFrame> ClientConnection::Encode(int32_t call_id, const internal::OutboundRequest& request) {
  const internal::RequestHead& head = request.head;
  if (!request.sidecars.empty()) return NoSidecars();
  if (head.request_id != nullptr) {
    return Status::NotSupported("gRPC cannot carry a request id, so track_rpc_result cannot make a retry safe there");
  }
  if (has_token_ && FindMetadata(head.metadata, "authorization") != nullptr) {
    return Status::InvalidArgument("the call has authorization in its metadata, and the client has a JWT too");
  }
  std::string fields;
  fields.reserve(common_fields_.size() + head.service.size() + head.method.size() + 48);
  fields.append(":path\0/", 7).append(head.service).append(1, '/').append(head.method).append(1, '\0');
  fields += common_fields_;
  if (head.deadline != kNoDeadline) AddField(fields, "grpc-timeout", GrpcTimeout(head.deadline - request.now));
  KRPC_RETURN_IF_ERROR(AddMetadata(fields, head.metadata));
  return Packet::Pack({.call_id = call_id, .deadline = head.deadline, .fields = fields}, &request.message,
                      /*has_prefix=*/true);
}

bool ClientConnection::Withdraw(const Entry& entry, bool /*is_cancelled*/) {
  if (TakeBack(internal::WireId(entry.id))) return false;
  internal::RunLoggingExceptions("the runtime", [&] { Post({Parcel::kCancel, internal::WireId(entry.id)}); });
  Ring();
  return true;
}

void ClientConnection::Turn(const std::function<Status()>& step) {
  if (closed()) return;
  const auto alive = std::static_pointer_cast<ClientConnection>(shared_from_this());
  try {
    Status status = step();
    if (status.ok() && is_broken()) status = internal::OutOfMemory();
    if (link_.is_open()) {
      if (status.ok()) status = Flush();
      // A GOAWAY may come with the server's settings. The lane still opens, so that the calls that wait for it can
      // move.
      if (status.ok() && http_.is_done() && (done_ == nullptr || !http_.has_heard_settings())) {
        status = Status::NetworkError("the server ended HTTP/2, or does not speak it");
      }
    }
    if (!status.ok()) OnLost(status);
    for (const int32_t call_id : maybe_over_) {
      if (const auto it = exchanges_.find(call_id); it != exchanges_.end() && it->second->is_over())
        exchanges_.erase(it);
    }
    maybe_over_.clear();
    if (done_ == nullptr) RetireIfLeaving();
    if (done_ != nullptr && http_.has_heard_settings() && getting_token_ == nullptr) {
      handshake_timer_.Cancel();
      std::exchange(done_, nullptr)(std::shared_ptr<Lane>(alive));
    }
  } catch (const std::bad_alloc&) {
    done_ != nullptr ? OnLost(internal::OutOfMemory()) : Close(internal::OutOfMemory());
  }
}

Status ClientConnection::Read(bool* got_bytes) {
  const size_t over_before = maybe_over_.size();
  Status read = link_.Receive([&](std::string_view input) {
    if (got_bytes != nullptr) *got_bytes = true;
    return http_.Receive(input);
  });
  link_.NoteCallsRead(maybe_over_.size() - over_before);
  return read;
}

Status ClientConnection::Flush() {
  Status produced;
  Status sent = link_.Send([&](std::string& output) { return produced = http_.Produce(output); });
  // A server that has closed may have left answers in the socket, or word of the calls that it did not take.
  for (bool has_more = !sent.ok() && produced.ok(); std::exchange(has_more, false) && Read(&has_more).ok();) {
  }
  return sent;
}

void ClientConnection::OnMail() {
  Turn([this] {
    TakeParcels([this](Parcel& parcel) { Open(parcel); });
    return Status();
  });
}

void ClientConnection::Open(Parcel& parcel) {
  if (parcel.kind == Parcel::kPacket) {
    internal::MutexLock lock(mutex_);
    const Entry* const entry = calls_.Find(parcel.call_id);
    if (entry == nullptr) return;
    std::shared_ptr<internal::Stream> stream = entry->sink->control().ShareStream();
    lock.Unlock();
    if (!first_call_id_) first_call_id_ = parcel.call_id;
    exchanges_[parcel.call_id] = std::make_unique<ClientExchange>(*this, parcel.call_id, std::move(stream));
  }
  if (const auto found = exchanges_.find(parcel.call_id); found != exchanges_.end()) found->second->Open(parcel);
}

void ClientConnection::RetireIfLeaving() {
  if (!http_.takes_requests() && !std::exchange(is_retired_, true)) Retire();
}

std::optional<ClientConnection::Entry> ClientConnection::TakeCall(int32_t call_id, internal::WakeBatch& wake) {
  RetireIfLeaving();  // First, so that the next call goes elsewhere.
  const internal::MutexLock lock(mutex_);
  return TakeLocked(call_id, wake);
}

void ClientConnection::EndCall(int32_t call_id, internal::Outcome&& outcome) {
  internal::WakeBatch wake;
  if (std::optional<Entry> entry = TakeCall(call_id, wake)) Answer(*entry, std::move(outcome), wake);
}

bool ClientConnection::MayMoveCall(int32_t call_id) {
  if (http_.takes_requests() || peer().has_alternatives()) return false;
  const internal::MutexLock lock(mutex_);
  const Entry* const entry = calls_.Find(call_id);
  return entry != nullptr && (call_id != first_call_id_ || MovedCall::MovesOf(*entry->sink) < kMostMovesOfFirstCall);
}

void ClientConnection::MoveCall(internal::Block&& block, Streaming streaming) {
  const Packet packet = Packet::In(block);
  internal::WakeBatch wake;
  const std::optional<Entry> entry = TakeCall(packet.call_id, wake);
  if (!entry) return;
  const internal::OnException fail([&entry] { entry->sink->Fail(internal::OutOfMemory(), Execution::kNotRun); });
  const auto moved = std::make_shared<MovedCall>(entry->sink, std::move(block));
  std::string_view path;
  ForEachField(packet.fields, [&](std::string_view name, std::string_view value) {
    if (name == ":path") path = value.substr(1);
    if (!has_token_ || name != "authorization") std::ignore = KeepAsMetadata(name, value, moved->metadata);
  });
  const std::string_view message = packet.body.substr(internal::kMessagePrefixBytes);
  peer().Start(moved, {.head = {.service = path.substr(0, path.find('/')),
                                .method = path.substr(path.find('/') + 1),
                                .deadline = packet.deadline,
                                .metadata = moved->metadata,
                                .streaming = streaming},
                       .message = internal::MessageRef(message),
                       .sidecars = {},
                       .bytes = message.size(),
                       .repeatable = internal::Repeatable::kNo,
                       .now = loop()->Now(),
                       .timeout = entry->timeout,
                       .lasts = true});
}

void ClientConnection::OnLost(const Status& cause) {
  if (const Done done = std::exchange(done_, nullptr)) {
    TearDown();
    if (!cause.IsNetworkError() && cause.message().find("wrong version number") == std::string::npos)
      return done(cause);
    return done(cause.Prepend(terms().encrypted
                                  ? "the server may want a certificate that it trusts, or grpc:// for want of TLS"
                                  : "the server may want grpcs://, or may not speak gRPC"));
  }
  const auto is_waiting = [](const auto& it) { return it.second->is_waiting_for_reader(); };
  if (http_.takes_requests() && std::ranges::none_of(exchanges_, is_waiting)) return Close(cause);
  // Streams that have come whole can still be read, and after a GOAWAY, calls that are setting out can still move. The
  // lane closes after the last.
  link_.Release();
  Retire();
  for (const auto& [call_id, exchange] : exchanges_) exchange->OnConnectionLost(cause);
}

void ClientConnection::TearDown() {
  Lane::TearDown();
  handshake_timer_.Cancel();
  getting_token_ = nullptr;
  link_.Release();
  Seal();
  exchanges_.clear();
}

}  // namespace krpc::http
