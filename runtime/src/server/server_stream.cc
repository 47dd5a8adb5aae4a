#include "server/server_stream.h"

#include <string>
#include <utility>

#include "call/message_scan.h"
#include "server/request_memory.h"
#include "server/server_core.h"
#include "server/session.h"

namespace krpc::internal {
namespace {

// Parsing a message of this size makes a few megabytes at worst, with messages of a usual width.
constexpr size_t kSmallMessageBytes = size_t{16} << 10;

// A lite message has no schema to measure it by, only a trial that costs a copy and a parse. Up to this size it has
// none.
constexpr size_t kLargestUntriedLiteBytes = size_t{256} << 10;

Result<size_t> BytesOnceParsed(std::string_view bytes, const google::protobuf::MessageLite& message,
                               const std::shared_ptr<BufferPool>& budget) {
  if (const google::protobuf::Message* const type = Scannable(message)) {
    const Result<ParsedSize> estimate = EstimateParsedSize(bytes, *type);
    if (!estimate.ok()) return estimate.status();
    return estimate->total();
  }
  if (bytes.size() <= kLargestUntriedLiteBytes) return bytes.size();
  Payload copy(budget, bytes, {});
  RequestMemory trial(copy);
  google::protobuf::Arena arena;
  KRPC_RETURN_IF_ERROR(trial.Parse(*message.New(&arena), arena, /*may_overdraw=*/false));
  return trial.bytes_counted();
}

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
  if (answer.error != nullptr || failure.ok()) return;
  answer.error = MakeError(RpcErrorCode::kApplication, failure);
  answer.sidecars = {};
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
  if (bytes.size() <= kSmallMessageBytes) return ParseMessage(bytes, message);
  const Result<size_t> needed = BytesOnceParsed(bytes, *message, session_->budget());
  if (!needed.ok()) return needed.status();
  if (*needed > 2 * bytes.size()) {
    if (!budget.TryCharge(*needed, /*overdraft=*/bytes.size())) {
      return Status::ServiceUnavailable("parsing its " + std::to_string(bytes.size()) + " bytes needs about " +
                                        std::to_string(*needed) +
                                        " bytes of memory, which the server or this connection's share does not have "
                                        "(ServerOptions::max_memory_bytes, max_memory_bytes_per_connection)");
    }
    parsed_bytes_ = *needed;
  }
  return ParseMessageWithoutLimit(bytes, message);
}

}  // namespace krpc::internal
