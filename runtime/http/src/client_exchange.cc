#include "client_exchange.h"

#include <utility>

#include "client/client_core.h"
#include "client_connection.h"
#include "fields.h"
#include "grpc_status.h"

namespace krpc::http {
namespace {

// Up to this, a request that has been sent is kept, in case the server does not take it.
constexpr size_t kLargestKeptRequest = size_t{256} << 10;

// For an answer that is not gRPC's, as from a proxy.
GrpcCode CodeOfHttp(uint64_t status) {
  switch (status) {
    case 400:
      return GrpcCode::kInternal;
    case 401:
      return GrpcCode::kUnauthenticated;
    case 403:
      return GrpcCode::kPermissionDenied;
    case 404:
      return GrpcCode::kUnimplemented;
    case 429:
    case 502:
    case 503:
    case 504:
      return GrpcCode::kUnavailable;
    default:
      return GrpcCode::kUnknown;
  }
}

}  // namespace

ClientExchange::ClientExchange(ClientConnection& connection, int32_t call_id, std::shared_ptr<internal::Stream> stream)
    : Exchange(connection.http_, *connection.buffers_, connection.client().options().max_frame_bytes),
      connection_(connection),
      call_id_(call_id) {
  stream_ = std::move(stream);
}

void ClientExchange::Open(Parcel& parcel) {
  using Signals = internal::StreamSignals;
  if (has_finished_) return;
  if (parcel.kind == Parcel::kPacket) return SendRequest(std::move(parcel.chunk));
  if (parcel.kind == Parcel::kMessagesWithSidecars) return Fail(NoSidecars());
  if (parcel.kind == Parcel::kCancel) return Fail(Status::Aborted("the call was cancelled"));
  // The stream then cancels its call. Nothing that follows may make it look whole.
  if ((parcel.signals.flags & Signals::kFailed) != 0) return Fail(Status::Aborted("the stream has failed"));
  if (!outbox.has_ended() && !is_closed_) {
    if ((parcel.signals.flags & Signals::kEnd) != 0) outbox.End();
    Send(std::move(parcel.chunk));
  }
  readers_credit_ += parcel.signals.credit;
  if (parcel.signals.credit > 0) Advance();
}

void ClientExchange::SendRequest(Chunk&& packet) {
  packet_ = std::move(packet.block);
  deadline_ = Packet::In(packet_).deadline;
  if (!connection_.link_.is_open() || !connection_.http_.takes_requests() ||
      !connection_.http_.Request(*this, Packet::In(packet_).fields)) {
    return OnClosed(NGHTTP2_REFUSED_STREAM);
  }
  // A server of gRPC may say nothing until it has had a message.
  if (stream_ != nullptr && Includes(stream_->kind(), Streaming::kRequests)) return BeginStream();
  outbox.Add(std::move(packet));
  outbox.End();
}

void ClientExchange::OnSent(size_t bytes) {
  Exchange::OnSent(bytes);
  if (outbox.size() == 0 && packet_.size > kLargestKeptRequest) packet_ = {};
}

void ClientExchange::BeginStream() {
  if (!stream_->has_begun()) stream_->Begin(connection_.ShareCarrier(), call_id_, /*has_heard=*/false);
}

void ClientExchange::OnField(std::string_view name, std::string_view value) {
  if (name == ":status") {
    http_status_ = ParseNumber(value).value_or(0);
  } else if (name == "content-type") {
    is_grpc_ = value == "application/grpc" || value.starts_with("application/grpc+proto") ||
               value.starts_with("application/grpc;");
  } else if (name == "grpc-status") {
    grpc_status_ = ParseNumber(value).value_or(UINT64_MAX);
  } else if (name == "grpc-message") {
    message_text_ = PercentDecoded(value);
  } else if (name == "grpc-status-details-bin") {
    details_ = FromBase64(value).value_or("");
  } else if (name == "grpc-encoding") {
    if (value == "gzip") inbox_.ExpectGzip();
  } else if (name == kCodeField) {
    if (const auto number = ParseNumber(value); number && *number < 100) code_ = static_cast<RpcErrorCode>(*number);
  } else if (fault_.ok()) {
    fault_ = KeepAsMetadata(name, value, metadata_);
    if (fault_.ok()) fault_ = internal::CheckMetadata(metadata_);
  }
}

void ClientExchange::OnFieldsEnd() {
  if (!fault_.ok()) return Fail(Status::Corruption("bad answer: " + fault_.message()));
  if (http_status_ >= 200 && (http_status_ != 200 || !is_grpc_)) Discard();
}

void ClientExchange::Advance() {
  if (has_finished_) return;
  // After a body, only the trailers give the status.
  if (inbox_.size() > 0 && !std::exchange(has_body_, true)) grpc_status_.reset();
  if (!is_discarding_) {
    if (reads_stream() && inbox_.size() > 0) BeginStream();
    const Status read = reads_stream() ? Feed() : TakeOnlyMessage();
    // A failure may cut a message short, and says more than that.
    if (!read.ok() && grpc_status_.value_or(0) == 0) return Fail(read.Prepend("bad answer"));
    if (!read.ok()) Discard();
  }
  if (!peer_has_ended_) return;
  if (inbox_.size() > 0) {
    // The end waits behind unread messages, and a writer would wait in vain for credit meanwhile.
    stream_->Receive({internal::StreamSignals::kNotReading}, {});
    return;
  }
  internal::Outcome outcome{.status = StatusOfAnswer(), .is_reader = true, .metadata = std::move(metadata_)};
  outcome.is_answer = outcome.status.ok() || outcome.status.remote_error() != nullptr;
  if (outcome.status.ok() && message_) outcome.payload = std::move(*message_);
  Finish(std::move(outcome));
}

Status ClientExchange::StatusOfAnswer() const {
  const bool is_answer = http_status_ == 200 && is_grpc_;
  if (grpc_status_ == 0 && is_answer) {
    return message_ || reads_stream() ? Status() : Status::NotSupported("bad answer: it has no message");
  }
  if (grpc_status_.value_or(0) == 0) {
    if (is_answer) return Status::Corruption("bad answer: it has no grpc-status");
    return FromGrpc(MakeGrpcStatus(CodeOfHttp(http_status_),
                                   "the answer is not gRPC's, and has the HTTP status " + std::to_string(http_status_)),
                    std::nullopt);
  }
  // The server's timer races ours, and gRPC's counts whole milliseconds. The caller gets one status, whichever wins.
  if (grpc_status_ == static_cast<uint64_t>(GrpcCode::kDeadlineExceeded) && !code_ &&
      deadline_ <= connection_.loop()->Now() + std::chrono::milliseconds(2)) {
    return {StatusCode::kTimedOut, "the server ended the call at its deadline", Execution::kMayHaveRun};
  }
  const bool is_known = *grpc_status_ <= static_cast<uint64_t>(GrpcCode::kUnauthenticated);
  GrpcStatus status =
      MakeGrpcStatus(is_known ? static_cast<GrpcCode>(*grpc_status_) : GrpcCode::kUnknown, message_text_);
  if (GrpcStatus rich; rich.ParseFromString(details_)) status.mutable_details()->Swap(rich.mutable_details());
  // The token may have expired, and a new connection gets another.
  if (status.code() == static_cast<int>(GrpcCode::kUnauthenticated) && connection_.has_token_) connection_.Retire();
  return FromGrpc(status, code_);
}

void ClientExchange::OnClosed(uint32_t error_code) {
  is_closed_ = true;
  connection_.NoteMaybeOver(call_id_);
  if (peer_has_ended_ || has_finished_) return;
  if (error_code == NGHTTP2_REFUSED_STREAM && http_status_ == 0) {
    if (packet_.bytes != nullptr && (stream_ == nullptr || !stream_->has_begun()) &&
        connection_.MayMoveCall(call_id_)) {
      has_finished_ = true;
      return connection_.MoveCall(std::move(packet_), stream_ != nullptr ? stream_->kind() : Streaming::kNone);
    }
    return Fail({StatusCode::kNetworkError, "the connection did not take the call", Execution::kNotRun});
  }
  // A server resets a call at its deadline, and that may be read before our own timer has had its turn.
  if (deadline_ <= connection_.loop()->Now())
    return Fail(Status::TimedOut("the server reset the call at its deadline"));
  const std::string text = std::string("the server reset the call: ") + nghttp2_http2_strerror(error_code);
  Fail(error_code == NGHTTP2_CANCEL ? Status::Aborted(text) : Status::NetworkError(text));
}

void ClientExchange::OnConnectionLost(const Status& cause) {
  is_closed_ = true;
  connection_.NoteMaybeOver(call_id_);
  if (!peer_has_ended_) Fail(cause);
}

void ClientExchange::Fail(const Status& cause) { Finish({.status = cause, .is_reader = true}); }

void ClientExchange::Finish(internal::Outcome&& outcome) {
  if (std::exchange(has_finished_, true)) return;
  Discard();
  if (is_closed_) {
    connection_.NoteMaybeOver(call_id_);
  } else if (!peer_has_ended_ || !outbox.has_ended() || outbox.size() > 0) {
    framing_.Cancel(*this);
  }
  connection_.EndCall(call_id_, std::move(outcome));
}

}  // namespace krpc::http
