#include "answers.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>
#include <krpc/health/health.pb.h>

#include <memory>

#include "base/text.h"
#include "base/utf8.h"
#include "call/message_scan.h"
#include "exchange.h"
#include "fields.h"
#include "grpc_status.h"
#include "mailbox.h"

namespace krpc::http {
namespace {

using internal::MessageRef;
using internal::OutboundFrame;

// In base64. HTTP/2's peers drop a block of much more.
constexpr size_t kLargestDetails = size_t{16} << 10;

Result<std::string> ToJson(const google::protobuf::Message& message) {
  std::string json;
  const auto outcome = google::protobuf::util::MessageToJsonString(message, &json);
  if (!outcome.ok()) return Status::InvalidArgument("it has no form in JSON: " + std::string(outcome.message()));
  return json;
}

OutboundFrame PackHttp(int32_t call_id, int status, std::string_view type, const MessageRef& body,
                       std::string_view trailers = {}) {
  std::string fields;
  AddField(fields, ":status", std::to_string(status));
  AddField(fields, "content-type", type);
  if (status == 401) AddField(fields, "www-authenticate", "Bearer");
  if (status == 405) AddField(fields, "allow", "POST");
  ForEachField(trailers, [&fields](std::string_view name, std::string_view value) {
    AddField(fields.append("trailer-"), name, value);
  });
  return Packet::Pack({.call_id = call_id, .fields = fields}, &body, /*has_prefix=*/false);
}

Result<OutboundFrame> EncodeGrpcError(int32_t call_id, const RemoteError& error, std::string& fields) {
  const GrpcStatus status = ToGrpc(error);
  AddField(fields, "grpc-status", std::to_string(status.code()));
  AddField(fields, "grpc-message", PercentEncoded(status.message()));
  // Without it, our client goes by gRPC's code, and takes it that the handler may have run.
  if (error.code() != RpcErrorCode::kUnknown) {
    AddField(fields, kCodeField, std::to_string(static_cast<int>(error.code())));
  }
  if (status.details_size() > 0) {
    const std::string details = ToBase64(status.SerializeAsString());
    if (details.size() > kLargestDetails)
      return Status::InvalidArgument("for gRPC, an error's details are over 12 KiB");
    AddField(fields, "grpc-status-details-bin", details);
  }
  return Packet::Pack({.call_id = call_id, .is_failure = true, .fields = fields}, nullptr, false);
}

Result<OutboundFrame> EncodeConnectError(int32_t call_id, const RemoteError& error, std::string_view metadata) {
  const GrpcStatus status = ToGrpc(error);
  const ConnectCode code = ToConnect(status.code());
  ConnectError body;
  body.set_code(std::string(code.name));
  body.set_message(status.message());
  for (const GrpcStatus::Detail& detail : status.details()) {
    ConnectError::Detail& added = *body.add_details();
    added.set_type(detail.type_url().substr(detail.type_url().rfind('/') + 1));
    added.set_value(ToBase64(detail.value()));
  }
  const Result<std::string> json = ToJson(body);
  if (!json.ok()) return json.status();
  const bool is_unknown = error.code() == RpcErrorCode::kNoSuchService || error.code() == RpcErrorCode::kNoSuchMethod;
  return PackHttp(call_id, is_unknown ? 404 : code.http_status, "application/json", MessageRef(*json), metadata);
}

// `message` is that of our own health service.
bool IsServing(const MessageRef& message) {
  std::string bytes(*message.size, '\0');
  message.SerializeTo(bytes.data());
  health::CheckResponse response;
  return response.ParseFromString(bytes) && response.serving();
}

}  // namespace

Result<OutboundFrame> EncodeAnswer(int32_t call_id, const internal::Answer& answer, size_t max_frame_bytes) {
  const Dialect dialect = DialectOf(call_id);
  if (!answer.sidecars.empty()) return NoSidecars();
  std::string fields;
  KRPC_RETURN_IF_ERROR(AddMetadata(fields, answer.metadata));
  if (answer.error != nullptr) {
    return IsGrpc(dialect) ? EncodeGrpcError(call_id, *answer.error, fields)
                           : EncodeConnectError(call_id, *answer.error, fields);
  }
  MessageRef message = answer.message;
  KRPC_RETURN_IF_ERROR(internal::MeasurePayload(message, {}, max_frame_bytes).status());
  if (dialect == Dialect::kConnectProto) return PackHttp(call_id, 200, "application/proto", message, fields);
  if (dialect == Dialect::kHealthz) {
    return IsServing(message) ? EncodeText(call_id, 200, "ok\n") : EncodeText(call_id, 503, "not serving\n");
  }
  if (dialect == Dialect::kConnectJson) {
    const auto* const full = message.object != nullptr ? internal::Scannable(*message.object) : nullptr;
    const Result<std::string> json = full != nullptr ? ToJson(*full) : Status::NotSupported("it has no form in JSON");
    if (!json.ok()) return json.status();
    return PackHttp(call_id, 200, "application/json", MessageRef(*json), fields);
  }
  std::string verdict;
  if (dialect == Dialect::kGrpcHealth) {
    GrpcHealth health;
    health.set_status(IsServing(message) ? GrpcHealth::SERVING : GrpcHealth::NOT_SERVING);
    verdict = health.SerializeAsString();
    message = MessageRef(verdict);
  }
  AddField(fields, "grpc-status", "0");
  return Packet::Pack({.call_id = call_id, .fields = fields}, &message, /*has_prefix=*/true);
}

OutboundFrame EncodeText(int32_t call_id, int http_status, std::string_view text) {
  return PackHttp(call_id, http_status, "text/plain; charset=utf-8", MessageRef(text));
}

// With no message in between, whose memory would have no bound here.
Result<std::string> JsonToProtobuf(const std::string& type, std::string_view json) {
  namespace util = google::protobuf::util;
  if (json.starts_with(internal::kByteOrderMark)) json.remove_prefix(internal::kByteOrderMark.size());
  if (!internal::IsUtf8(json)) return Status::InvalidArgument("bad JSON: it is not in UTF-8");
  if (json.empty()) return Status::InvalidArgument("bad JSON: the body is empty; a request with no fields is {}");
  KRPC_RETURN_IF_ERROR(internal::CheckJsonEscapes(json).Prepend("bad JSON"));
  thread_local const std::unique_ptr<util::TypeResolver> types(util::NewTypeResolverForDescriptorPool(
      "type.googleapis.com", google::protobuf::DescriptorPool::generated_pool()));
  std::string bytes;
  const auto outcome =
      util::JsonToBinaryString(types.get(), "type.googleapis.com/" + type, {json.data(), json.size()}, &bytes);
  if (!outcome.ok()) return Status::InvalidArgument("bad JSON for " + type + ": " + std::string(outcome.message()));
  return bytes;
}

}  // namespace krpc::http
