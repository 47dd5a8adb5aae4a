#include "prepared_call.h"

#include <algorithm>
#include <utility>

#include "files.h"
#include "message_text.h"

namespace krpc::cli {
namespace {

bool IsStandardInput(const std::string& request) { return request == "-" || request == "@" || request == "@-"; }

Result<std::string> RequestText(const std::string& request, size_t max_frame_bytes) {
  // An escaped byte takes up to six.
  const size_t max_bytes = 6 * max_frame_bytes;
  if (IsStandardInput(request)) return ReadFile("-", max_bytes);
  return request.starts_with('@') ? ReadFile(request.substr(1), max_bytes) : request;
}

}  // namespace

Result<PreparedCall> PreparedCall::Prepare(Schema& schema, const Target& target, const CallFlags& flags) {
  const Result<const google::protobuf::MethodDescriptor*> method = schema.FindMethod(flags.method);
  KRPC_RETURN_IF_ERROR(method.status());
  if ((*method)->client_streaming() || (*method)->server_streaming()) {
    return Status::InvalidArgument(PathOf(**method) + " is streaming, and KRPC has only unary calls");
  }
  if (std::ranges::count(flags.sidecar_files, "-") + (IsStandardInput(flags.request) ? 1 : 0) > 1) {
    return Status::InvalidArgument("only one of the request and the sidecars can come from standard input");
  }
  PreparedCall call;
  call.method_ = *method;
  call.method_name_ = std::string(call.method_->name());
  call.request_ = call.NewMessage(*call.method_->input_type());
  Result<std::string> text = RequestText(flags.request, target.client.max_frame_bytes);
  KRPC_RETURN_IF_ERROR(text.status());
  KRPC_RETURN_IF_ERROR(ParseMessageText(*std::move(text), flags.format, schema, *call.request_).Prepend("bad request"));
  for (const std::string& file : flags.sidecar_files) {
    Result<std::string> bytes = ReadFile(file, target.client.max_frame_bytes);
    KRPC_RETURN_IF_ERROR(bytes.status());
    call.sidecars_.push_back(Sidecar::FromString(*std::move(bytes)));
  }
  call.options_ = target.call_options();
  call.options_.sidecars = call.sidecars_;
  call.options_.required_features = flags.required_features;
  return call;
}

std::unique_ptr<google::protobuf::Message> PreparedCall::NewMessage(const google::protobuf::Descriptor& type) const {
  return std::unique_ptr<google::protobuf::Message>(factory_->GetPrototype(&type)->New());
}

}  // namespace krpc::cli
