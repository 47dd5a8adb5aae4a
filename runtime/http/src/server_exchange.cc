#include "server_exchange.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "call/message_scan.h"
#include "fields.h"
#include "grpc_status.h"
#include "server/server_core.h"
#include "server_connection.h"

namespace krpc::http {
namespace {

using namespace std::string_view_literals;
using internal::StreamSignals;

constexpr size_t kLargestJson = size_t{4} << 20;
// More would hold up the loop's other connections.
constexpr size_t kLargestJsonOnLoop = size_t{8} << 10;
constexpr size_t kLargestQuestion = size_t{4} << 10;
// On HTTP/2, curl loses an answer that comes while it is sending. So a refusal waits for a body of up to this length.
constexpr size_t kLongestAwaitedBody = size_t{16} << 20;
constexpr Duration kHealthWatchPeriod = std::chrono::seconds(1);
// What a usual head takes is covered by kMostExchanges, and not worth counting.
constexpr size_t kUncountedFieldBytes = 1024;

constexpr std::string_view kGrpcHead =
    ":status\0"
    "200\0content-type\0application/grpc\0grpc-accept-encoding\0gzip\0"sv;
constexpr std::string_view kSuccess =
    "grpc-status\0"
    "0\0"sv;

internal::Error BadRequest(GrpcCode code, std::string_view why) {
  return ErrorWith(RpcErrorCode::kInvalidRequest, MakeGrpcStatus(code, why));
}

// For a failure of the Inbox.
GrpcStatus StatusOfBody(const Status& fault) {
  GrpcCode code = fault.IsCorruption() ? GrpcCode::kInternal : ToGrpc(fault.code());
  if (fault.IsIOError() || fault.IsServiceUnavailable()) code = GrpcCode::kResourceExhausted;
  return MakeGrpcStatus(code, fault.message());
}

}  // namespace

ServerExchange::ServerExchange(ServerConnection& connection, Framing& framing, int32_t number)
    : Exchange(framing, *connection.budget(), connection.server().options().max_frame_bytes),
      connection_(connection),
      number_(number),
      call_id_(number << kDialectBits),
      head_charge_(pool_, 0) {
  ++connection_.arriving_;
}

void ServerExchange::Enter(State state) {
  if (state_ <= State::kBody && state > State::kBody) --connection_.arriving_;
  state_ = state;
}

// The head.

void ServerExchange::OnField(std::string_view name, std::string_view value) {
  if (state_ != State::kHead) return;
  field_bytes_ += CostOfField(name, value);
  if (name == "content-type") return ReadContentType(value);
  if (name == ":method") {
    is_post_ = value == "POST";
    is_get_ = value == "GET";
  } else if (field_bytes_ > kMostFieldBytes) {
    NoteFault(GrpcCode::kResourceExhausted, "the request's headers are over 32 KiB");
  } else if (name == ":path") {
    path_ = value.substr(0, value.find('?'));
  } else if (name == "grpc-timeout" || name == "connect-timeout-ms") {
    ReadTimeout(name, value);
  } else if (name == "grpc-encoding" || name == "content-encoding") {
    if (value == "gzip") return inbox_.ExpectGzip();
    if (value != "identity") NoteFault(GrpcCode::kUnimplemented, "the server has gzip, not " + internal::Quoted(value));
  } else if (name == "content-length") {
    waits_for_end_ = connection_.is_http2_ && ParseNumber(value).value_or(UINT64_MAX) <= kLongestAwaitedBody;
  } else if (name == "connect-protocol-version") {
    if (value != "1") NoteFault(GrpcCode::kInvalidArgument, "connect-protocol-version must be 1");
  } else if (name == "origin" || (name == "sec-fetch-site" && value != "none")) {
    is_from_web_page_ = true;
  } else if (name == ":authority" || name == "host") {
    host_ = value;
  } else if (name == "authorization" && connection_.gate_->takes_tokens()) {
    constexpr std::string_view kBearer = "bearer ";
    if (internal::LowerCase(value.substr(0, kBearer.size())) != kBearer || !token_.empty()) {
      return NoteFault(GrpcCode::kUnauthenticated, "authorization must be one 'Bearer TOKEN'");
    }
    token_ = value.substr(std::min(value.find_first_not_of(' ', kBearer.size()), value.size()));
  } else if (metadata_.size() <= kMaxMetadataEntries) {
    const Status kept = KeepAsMetadata(name, value, metadata_);
    if (!kept.ok()) NoteFault(GrpcCode::kInvalidArgument, kept.message());
  }
}

void ServerExchange::NoteFault(GrpcCode code, const std::string& why) {
  if (fault_ == nullptr) fault_ = BadRequest(code, why);
}

void ServerExchange::ReadContentType(std::string_view value) {
  const std::string lower =
      value == "application/grpc" ? "" : internal::LowerCase(value.substr(0, value.find_first_of("; ")));
  if (value == "application/grpc" || lower == "application/grpc" || lower == "application/grpc+proto") {
    if (connection_.is_http2_) content_ = Dialect::kGrpc;
  } else if (lower == "application/json") {
    content_ = Dialect::kConnectJson;
  } else if (lower == "application/proto") {
    content_ = Dialect::kConnectProto;
  }
}

void ServerExchange::ReadTimeout(std::string_view name, std::string_view value) {
  constexpr size_t kMostDigits = 10;
  std::optional<Duration> timeout;
  if (name == "grpc-timeout") {
    timeout = ParseGrpcTimeout(value);
  } else if (const std::optional<uint64_t> millis = ParseNumber(value); millis && value.size() <= kMostDigits) {
    timeout = std::chrono::milliseconds(*millis);
  }
  if (!timeout)
    return NoteFault(GrpcCode::kInvalidArgument, "bad " + std::string(name) + " " + internal::Quoted(value));
  head_.deadline = internal::After(connection_.now_, *timeout);
}

void ServerExchange::OnFieldsEnd() {
  if (state_ != State::kHead || !ChooseDialect()) return;
  if (fault_ != nullptr) return Refuse(fault_);
  if (field_bytes_ > kUncountedFieldBytes) head_charge_.Set(field_bytes_);
  Enter(State::kAtGate);
  if (const auto verdict = connection_.gate_->Ask(token_, connection_.now_)) return OnVerdict(token_, *verdict);
  if (head_charge_.bytes() > 0) RefuseIfMemoryIsSpent();
}

void ServerExchange::RefuseIfMemoryIsSpent() {
  const Status room = connection_.CheckRoomForStream(0, 0);
  if (!room.ok()) Fail(ErrorWith(RpcErrorCode::kServerTooBusy, StatusOfBody(room)));
}

bool ServerExchange::ChooseDialect() {
  if (is_from_web_page_) {
    // A browser names the page's origin in every POST, even to what a name server has made seem that same origin.
    Reject(403, "a request from a web page, with an Origin or Sec-Fetch-Site header, is refused\n");
  } else if (content_ != Dialect::kGrpc && !connection_.gate_->AnswersToName(host_)) {
    Reject(403, "call this server by its address or as localhost, or give it credentials or allow_unauthenticated\n");
  } else if (is_get_ && path_ == "/healthz") {
    SetDialect(Dialect::kHealthz);
  } else if (!is_post_) {
    Reject(405, is_get_ ? "to call a method, POST to /package.Service/Method\n" : "");
  } else if (!content_) {
    Reject(415, "the Content-Type must be application/json, application/proto or, on HTTP/2, application/grpc\n");
  } else {
    SetDialect(*content_);
  }
  return state_ == State::kHead;
}

void ServerExchange::OnVerdict(const std::string& token, const Gate::Verdict& verdict) {
  if (state_ != State::kAtGate || token != token_) return;
  if (verdict.refusal != nullptr) return Refuse(verdict.refusal);
  user_ = verdict.user;
  ++connection_.admitted_;
  connection_.NoteActivity(connection_.now_);
  Route();
  Advance();
}

void ServerExchange::Route() {
  const internal::ServerCore& server = connection_.server();
  const std::string_view path = std::string_view(path_).substr(path_.starts_with('/') ? 1 : 0);
  const size_t slash = std::min(path.find('/'), path.size());
  head_.service = path.substr(0, slash);
  head_.method = path.substr(std::min(slash + 1, path.size()));
  head_.metadata = metadata_;
  head_.user = &user_;
  method_ = server.FindMethod(head_);

  // gRPC's standard services answer from ours, unless the application has its own.
  const auto stand_in = [&](std::string_view service, std::string_view method) {
    head_.service = service;
    head_.method = method;
    method_ = server.FindMethod(head_);
  };
  const bool is_healthz = DialectOf(call_id_) == Dialect::kHealthz;
  const bool is_watch = path == "grpc.health.v1.Health/Watch";
  if (is_healthz || (method_ == nullptr && is_grpc() && (is_watch || path == "grpc.health.v1.Health/Check"))) {
    stand_in("krpc.health.HealthService", "Check");
    if (!is_healthz) SetDialect(Dialect::kGrpcHealth);
    if (is_watch) watch_ = std::make_unique<HealthWatch>(*connection_.loop());
    inbox_.set_largest_message(kLargestQuestion);
    if (is_healthz && method_ == nullptr && server.state() == ServerState::kServing) return Reject(200, "ok\n");
  } else if (method_ == nullptr && is_grpc() &&
             (path == "grpc.reflection.v1.ServerReflection/ServerReflectionInfo" ||
              path == "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")) {
    stand_in("krpc.reflection.ReflectionService", "GetSchema");
    is_reflection_ = true;
    inbox_.set_largest_message(kLargestQuestion);
  }
  if (method_ == nullptr) {
    const internal::Error refusal = server.Route(head_, connection_.stopping_code(), nullptr).refusal;
    if (refusal != nullptr) return Refuse(refusal);
    return Refuse(
        internal::MakeError(RpcErrorCode::kUnavailable, Status::ServiceUnavailable("the server is starting")));
  }

  if (is_grpc()) head_.streaming = method_->spec.streaming;
  if (DialectOf(call_id_) == Dialect::kConnectJson) {
    if (internal::Scannable(method_->spec.request()) == nullptr) {
      return Refuse(BadRequest(GrpcCode::kUnimplemented, "a service built for protobuf's lite runtime has no JSON"));
    }
    inbox_.set_largest_message(std::min(kLargestJson, server.options().max_frame_bytes));
  }
  Enter(State::kBody);
  if (is_healthz) Discard();
  if (is_healthz || is_reflection_ || Includes(head_.streaming, Streaming::kRequests)) {
    Dispatch({connection_.budget(), "", {}});
  }
}

// The body.

void ServerExchange::Advance() {
  if (state_ == State::kBody) {
    ReadBody();
  } else if (state_ == State::kDispatched && Includes(head_.streaming, Streaming::kRequests)) {
    FeedHandler();
  } else if (state_ == State::kReflecting) {
    Reflect();
  } else if (state_ <= State::kDispatched && inbox_.size() > 0) {
    RefuseIfMemoryIsSpent();
  } else if (state_ == State::kAnswered && !is_grpc()) {
    SendPlainAnswer();
  }
}

void ServerExchange::ReadBody() {
  // To stop reading would hold up the connection's other calls, so one that should wait is refused.
  using Room = internal::RequestRoom::Verdict;
  const Room room = message_ ? Room::kGranted
                             : connection_.room().Ask(head_, inbox_.size(), inbox_.bytes_counted(), connection_.now_);
  if (room == Room::kWait || room == Room::kRefused) return Refuse(connection_.room().refusal());
  if (!is_grpc()) return ReadConnectBody();
  if (const Status taken = TakeOnlyMessage(); !taken.ok()) return RefuseBody(taken);
  if (!peer_has_ended_) return;
  if (!message_) return RefuseBody(Status::NotSupported("no message came where the method has one"));
  if (watch_ != nullptr) watch_->request = message_->message();
  Dispatch(std::move(*message_));
}

void ServerExchange::ReadConnectBody() {
  OpenWindow();
  if (const Status size = inbox_.CheckSize(); !size.ok()) return RefuseBody(size);
  if (!peer_has_ended_) return;
  const Result<std::string_view> body = inbox_.TakeAll();
  if (!body.ok()) return RefuseBody(body.status());
  if (DialectOf(call_id_) == Dialect::kConnectProto) return Dispatch({connection_.budget(), *body, {}});

  const std::string type(method_->spec.request().GetTypeName());
  if (body->size() <= kLargestJsonOnLoop) return DispatchJson(JsonToProtobuf(type, *body));
  Enter(State::kConverting);
  const auto json = std::make_shared<const internal::Payload>(connection_.budget(), *body, std::vector<Sidecar>());
  Discard();
  converting_ = connection_.server().authentication_pool().Run<Result<std::string>>(
      connection_.loop(), [type, json] { return JsonToProtobuf(type, json->message()); },
      [this](const Result<std::string>& converted) { connection_.Turn([&] { DispatchJson(converted); }); }, "JSON");
}

void ServerExchange::DispatchJson(const Result<std::string>& converted) {
  if (state_ > State::kConverting) return;
  converted.ok() ? Dispatch({connection_.budget(), *converted, {}}) : RefuseBody(converted.status());
}

void ServerExchange::Dispatch(internal::Payload&& payload) {
  Enter(State::kDispatched);
  if (!is_reflection_ && !Includes(head_.streaming, Streaming::kRequests)) inbox_.Clear();
  connection_.DispatchCall(call_id_, head_, std::move(payload));
  if (head_.streaming != Streaming::kNone) stream_ = connection_.FindStream(call_id_);
}

void ServerExchange::FeedHandler() {
  if (stream_ == nullptr || is_discarding_) return Discard();
  Status fed = inbox_.size() > 0 ? connection_.CheckRoomForStream(inbox_.size(), inbox_.bytes_counted()) : Status();
  if (fed.ok()) fed = Feed();
  if (!fed.ok()) return FailStream(fed);
  if (peer_has_ended_ && inbox_.size() == 0 && !std::exchange(has_fed_end_, true)) {
    stream_->Receive({StreamSignals::kEnd}, {});
  }
}

// One reply at a time, so that a caller that does not read gets no more.
void ServerExchange::Reflect() {
  if (outbox.size() > 0) return;
  const Result<std::string_view> taken = inbox_.TakeMessages(1);
  if (!taken.ok()) return FailStream(taken.status());
  if (taken->empty()) {
    if (!peer_has_ended_) return OpenWindow();
    Enter(State::kAnswered);
    outbox.End(kSuccess);
    return SendMessages({});
  }
  Question question;
  if (!question.ParseFromString(std::string(taken->substr(internal::kMessagePrefixBytes)))) {
    return Fail(BadRequest(GrpcCode::kInvalidArgument, "the bytes are not a ServerReflectionRequest"));
  }
  std::string reply =
      std::string(internal::kMessagePrefixBytes, '\0') + reflector_->Answer(question).SerializeAsString();
  internal::WriteMessagePrefix(reply.size() - internal::kMessagePrefixBytes, reply.data());
  SendMessages(Chunk::Copy(reply, connection_.packet_pool()));
}

bool ServerExchange::ReportHealth(const Packet& answer) {
  constexpr std::string_view kServiceUnknown = "\0\0\0\0\2\10\3"sv;  // A GrpcHealth, with its prefix.
  bool is_unknown = false;
  ForEachField(answer.fields, [&is_unknown](std::string_view name, std::string_view value) {
    is_unknown |= name == "grpc-status" && ParseNumber(value) == static_cast<uint64_t>(GrpcCode::kNotFound);
  });
  if (answer.is_failure && !is_unknown) return false;
  const std::string_view health = is_unknown ? kServiceUnknown : answer.body;
  // A caller that is not reading gets the latest once it does.
  if (health != watch_->last_sent && outbox.size() == 0) {
    watch_->last_sent = health;
    SendMessages(Chunk::Copy(health, connection_.packet_pool()));
  }
  watch_->timer.Set(internal::After(connection_.now_, kHealthWatchPeriod), [this] {
    connection_.Turn([this] {
      if (state_ == State::kDispatched) Dispatch({connection_.budget(), watch_->request, {}});
    });
  });
  return true;
}

// The answer.

void ServerExchange::Open(Parcel& parcel) {
  if (state_ == State::kAnswered) return;
  if (parcel.kind == Parcel::kPacket) return SendPacket(std::move(parcel.chunk.block), std::move(parcel.chunk.charge));
  if (parcel.kind == Parcel::kHeaders) return SendHeaders(parcel.chunk.bytes);
  if (parcel.kind == Parcel::kMessagesWithSidecars) {
    if (stream_ != nullptr) stream_->Fail(NoSidecars());
    return Fail(internal::MakeError(RpcErrorCode::kApplication, NoSidecars()));
  }
  if ((parcel.signals.flags & StreamSignals::kFailed) != 0) {
    return Fail(std::make_shared<const RemoteError>(
        internal::RemoteErrorParts::Join(RpcErrorCode::kApplication, std::string(parcel.chunk.bytes), {}, {})));
  }
  if (const size_t size = parcel.chunk.bytes.size(); size > 0) {
    if (connection_.unsent_messages_.budget_spent(size, outbox.bytes_counted())) {
      return FailStream(internal::NoRoomForWaitingMessages());
    }
    parcel.chunk.charge = {connection_.unsent_messages_, size};
    SendMessages(std::move(parcel.chunk));
  }
  if ((parcel.signals.flags & StreamSignals::kNotReading) != 0) Discard();
  readers_credit_ += parcel.signals.credit;
  if (parcel.signals.credit > 0) Advance();
}

void ServerExchange::SendHeaders(std::string_view fields) {
  if (!is_grpc()) {
    headers_ = fields;  // The status comes before them, and is not known yet.
  } else if (!std::exchange(has_responded_, true)) {
    framing_.Respond(*this, std::string(kGrpcHead).append(fields), /*has_body=*/true);
  }
}

void ServerExchange::SendMessages(Chunk&& messages) {
  if (!std::exchange(has_responded_, true)) framing_.Respond(*this, kGrpcHead, /*has_body=*/true);
  Send(std::move(messages));
}

void ServerExchange::SendPacket(internal::Block&& block, Charge&& charge) {
  const Packet packet = Packet::In(block);
  if (watch_ != nullptr && ReportHealth(packet)) return;
  if (is_reflection_ && !packet.is_failure) {
    reflector_ = std::make_unique<Reflector>(packet.body.substr(internal::kMessagePrefixBytes));
    Enter(State::kReflecting);
    return Reflect();
  }
  Enter(State::kAnswered);
  Discard();
  Chunk body{.bytes = packet.body, .block = std::move(block), .charge = std::move(charge)};
  if (!is_grpc()) {
    headers_.insert(0, packet.fields);
    outbox.Add(std::move(body));
    outbox.End();
    SendPlainAnswer();
  } else if (packet.is_failure && !has_responded_) {
    framing_.Respond(*this, std::string(kGrpcHead).append(packet.fields), /*has_body=*/false);
  } else {
    outbox.End(packet.fields);
    SendMessages(Includes(head_.streaming, Streaming::kResponses) ? Chunk() : std::move(body));
  }
}

void ServerExchange::SendPlainAnswer() {
  if (waits_for_end_ && !peer_has_ended_) return;
  if (!std::exchange(has_responded_, true)) framing_.Respond(*this, headers_, /*has_body=*/true);
}

void ServerExchange::Refuse(const internal::Error& error) {
  Enter(State::kRefused);
  connection_.RefuseCall(call_id_, head_, inbox_.size(), error);
  DropRequest();
}

void ServerExchange::DropRequest() {
  Discard();
  head_ = {};
  fault_ = nullptr;
  for (std::string* text : {&path_, &host_, &token_}) std::string().swap(*text);
  std::vector<MetadataEntry>().swap(metadata_);
  head_charge_.Set(0);
}

void ServerExchange::RefuseBody(const Status& fault) {
  Refuse(ErrorWith(RpcErrorCode::kInvalidRequest, StatusOfBody(fault)));
}

void ServerExchange::Fail(const internal::Error& error) {
  if (state_ < State::kDispatched) return Refuse(error);
  connection_.Cancel(call_id_);
  SendPacket(std::move(connection_.Encode(call_id_, {.error = error})->head), {});
}

void ServerExchange::FailStream(const Status& fault) {
  if (stream_ != nullptr) stream_->Fail(fault);
  Fail(ErrorWith(RpcErrorCode::kUnknown, StatusOfBody(fault)));
}

void ServerExchange::Reject(int http_status, std::string_view text) {
  SetDialect(Dialect::kConnectProto);
  Enter(State::kRefused);
  DropRequest();
  connection_.Post(EncodeText(call_id_, http_status, text));
  connection_.Ring();
}

void ServerExchange::GiveUpUnlessAnswered() {
  waits_for_end_ = false;
  if (state_ == State::kAnswered || state_ == State::kRefused) return Advance();
  if (state_ == State::kHead) return framing_.Cancel(*this);
  Fail(internal::MakeError(state_ < State::kDispatched ? RpcErrorCode::kUnavailable : RpcErrorCode::kUnknown,
                           Status::ServiceUnavailable("the server is closing the connection")));
}

void ServerExchange::OnSent(size_t bytes) {
  connection_.has_progressed_ = true;
  Exchange::OnSent(bytes);
  if (state_ == State::kReflecting) Reflect();
}

void ServerExchange::OnClosed(uint32_t /*error_code*/) {
  if (state_ == State::kDispatched) connection_.Cancel(call_id_);
  Enter(State::kAnswered);
  if (user_ != nullptr) --connection_.admitted_;
  connection_.exchanges_.erase(int32_t{number_});
}

}  // namespace krpc::http
