#include "prepared_call.h"

#include <algorithm>
#include <utility>

#include "files.h"
#include "message_text.h"

namespace krpc::cli {
namespace {

bool IsStandardInput(const std::string& request) { return request == "-" || request == "@" || request == "@-"; }

}  // namespace

Result<PreparedCall> PreparedCall::Prepare(Schema& schema, const Target& target, const CallFlags& flags,
                                           Reading reading) {
  const Result<const google::protobuf::MethodDescriptor*> method = schema.FindMethod(flags.method);
  KRPC_RETURN_IF_ERROR(method.status());
  if (!(*method)->client_streaming()) reading = Reading::kBeforehand;
  const std::string source = flags.request.empty() && reading == Reading::kAsTheyCome ? "-" : flags.request;
  if (std::ranges::count(flags.sidecar_files, "-") + (IsStandardInput(source) ? 1 : 0) > 1) {
    return Status::InvalidArgument("only one of the request and the sidecars can come from standard input");
  }
  PreparedCall call;
  call.method_ = *method;
  call.method_name_ = std::string(call.method_->name());
  call.format_ = flags.format;
  // An escaped byte takes up to six.
  KRPC_RETURN_IF_ERROR(call.ReadRequests(source, reading, 6 * target.client.max_frame_bytes, schema));
  for (const std::string& file : flags.sidecar_files) {
    Result<std::string> bytes = ReadFile(file, target.client.max_frame_bytes);
    KRPC_RETURN_IF_ERROR(bytes.status());
    call.sidecars_.push_back(Sidecar::FromString(*std::move(bytes)));
  }
  call.options_ = target.call_options();
  if (!call.method_->client_streaming()) call.options_.sidecars = call.sidecars_;
  call.options_.required_features = flags.required_features;
  return call;
}

Status PreparedCall::ReadRequests(const std::string& source, Reading reading, size_t max_bytes, Schema& schema) {
  const bool is_file = IsStandardInput(source) || source.starts_with('@');
  const std::string path = is_file && !IsStandardInput(source) ? source.substr(1) : "-";
  if (is_file && reading == Reading::kAsTheyCome) {
    Result<std::unique_ptr<RequestTexts>> texts = RequestTexts::Open(path, format_, max_bytes);
    KRPC_RETURN_IF_ERROR(texts.status());
    requests_to_come_ = *std::move(texts);
    return Status::OK();
  }
  Result<std::string> all = is_file ? ReadFile(path, max_bytes) : source;
  KRPC_RETURN_IF_ERROR(all.status());
  if (!method_->client_streaming() || source.empty()) {
    Result<AnyMessage> request = ParseRequest(*std::move(all), schema);
    KRPC_RETURN_IF_ERROR(request.status().Prepend("bad request"));
    (method_->client_streaming() ? streamed_requests_.emplace_back() : request_) = *std::move(request);
    return Status::OK();
  }
  for (RequestTexts texts(*std::move(all), format_);;) {
    Result<std::optional<std::string>> text = texts.Next();
    if (!text.ok() || !*text) return text.status();
    Result<AnyMessage> request = ParseRequest(**std::move(text), schema);
    KRPC_RETURN_IF_ERROR(request.status().Prepend("bad request " + std::to_string(streamed_requests_.size() + 1)));
    streamed_requests_.push_back(*std::move(request));
  }
}

Result<AnyMessage> PreparedCall::ParseRequest(std::string text, Schema& schema) const {
  const std::unique_ptr<google::protobuf::Message> typed = NewMessage(*method_->input_type());
  KRPC_RETURN_IF_ERROR(ParseMessageText(std::move(text), format_, schema, *typed));
  AnyMessage request;
  if (!request.ParseFromString(typed->SerializeAsString())) return Status::InvalidArgument("it is nested too deeply");
  return request;
}

internal::Streaming PreparedCall::streaming() const {
  using enum internal::Streaming;
  if (method_->client_streaming()) return method_->server_streaming() ? kBoth : kRequests;
  return method_->server_streaming() ? kResponses : kNone;
}

std::unique_ptr<google::protobuf::Message> PreparedCall::NewMessage(const google::protobuf::Descriptor& type) const {
  return std::unique_ptr<google::protobuf::Message>(factory_->GetPrototype(&type)->New());
}

}  // namespace krpc::cli
