#include "server/server_stream.h"

#include <string>
#include <utility>

#include "call/message_scan.h"
#include "server/server_core.h"
#include "server/session.h"

namespace krpc::internal {
namespace {

// Parsing a message of this size makes a few megabytes at worst, with messages of a usual width.
constexpr size_t kSmallMessageBytes = size_t{16} << 10;

}  // namespace

std::shared_ptr<ServerStream> ServerStream::Create(std::shared_ptr<Session> session, HostedMethod& method,
                                                   int32_t call_id, TimePoint deadline) {
  std::shared_ptr<StreamCarrier> carrier(session, &session->stream_carrier());
  auto stream = std::make_shared<ServerStream>(std::move(session), method, call_id);
  stream->Begin(std::move(carrier), call_id);
  stream->SetLimits(deadline, method.options.idle_timeout);
  return stream;
}

ServerStream::ServerStream(std::shared_ptr<Session> session, HostedMethod& method, int32_t call_id)
    : Stream(&session->stream_home(), method.spec.streaming, /*is_client=*/false),
      id_(call_id),
      session_(std::move(session)),
      method_(method) {}

ServerStream::~ServerStream() { session_->budget()->Charge(-static_cast<ptrdiff_t>(parsed_bytes_)); }

void ServerStream::Conclude(Answer& answer) {
  const Status failure = EndForAnswer();
  if (answer.error != nullptr) return;
  if (!failure.ok()) {
    answer = {.error = MakeError(RpcErrorCode::kApplication, failure)};
  } else if (Includes(kind(), Streaming::kResponses)) {
    answer.message = MessageRef(std::string_view());
  }
}

// As if its caller had cancelled, so that a handler which is waiting for something else stops too.
void ServerStream::OnFailed() {
  End({}, /*discards=*/true);
  session_->loop()->Post([session = session_, id = id_] { session->Cancel(id); });
}

Status ServerStream::PeersFailure(std::string_view text) const {
  return Status::Aborted("the caller failed the stream: " + std::string(text));
}

void ServerStream::CountBytes(size_t received, size_t sent) {
  if (session_->server().options().collect_metrics) method_.meter.totals.AddBytes(received, sent);
}

// A message that grows much by being parsed must fit the budget, and counts against that until the next is read.
Status ServerStream::Parse(std::string_view bytes, google::protobuf::MessageLite* message) {
  BufferPool& budget = *session_->budget();
  if (parsed_bytes_ > 0) budget.Charge(-static_cast<ptrdiff_t>(std::exchange(parsed_bytes_, 0)));
  const google::protobuf::Message* const type = bytes.size() > kSmallMessageBytes ? Scannable(*message) : nullptr;
  if (type == nullptr) return ParseMessage(bytes, message);
  const Result<ParsedSize> estimate = EstimateParsedSize(bytes, *type);
  if (!estimate.ok()) return estimate.status();
  if (estimate->total() > 2 * bytes.size()) {
    if (!budget.TryCharge(estimate->total(), /*overdraft=*/bytes.size())) {
      return Status::ServiceUnavailable("parsing its " + std::to_string(bytes.size()) + " bytes needs about " +
                                        std::to_string(estimate->total()) +
                                        " bytes of memory, which the server or this connection's share does not have "
                                        "(ServerOptions::max_memory_bytes, max_memory_bytes_per_connection)");
    }
    parsed_bytes_ = estimate->total();
  }
  return ParseMessageWithoutLimit(bytes, message);
}

}  // namespace krpc::internal
