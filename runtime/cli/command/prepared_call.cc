#include "prepared_call.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "files.h"
#include "message_text.h"

namespace krpc::cli {
namespace {

// The file that has the requests, where "-" is standard input. Empty if they are on the command line.
std::string FileOfRequests(const CallFlags& flags) {
  if (!flags.requests_file.empty()) return flags.requests_file;
  if (flags.request == "-" || flags.request == "@") return "-";
  return flags.request.starts_with('@') ? flags.request.substr(1) : "";
}

Status CheckStandardInputIsReadOnce(const CallFlags& flags, const std::string& file_of_requests) {
  if (std::ranges::count(flags.sidecar_files, "-") + (file_of_requests == "-" ? 1 : 0) <= 1) return Status::OK();
  return Status::InvalidArgument("only one of the request and the sidecars can come from standard input");
}

// For a text that was refused as one request.
std::string HintAboutSeveral(const std::string& text, Format format) {
  RequestTexts texts(text, format);
  texts.OpenArrays();
  const auto has_object = [&texts] {
    const Result<std::optional<std::string>> next = texts.Next();
    return next.ok() && *next && (*next)->starts_with('{');
  };
  const bool has_first = has_object();
  return has_first && has_object() ? "\nThe method takes one request. `krpc bench` takes several with --requests FILE"
                                   : "";
}

}  // namespace

Result<PreparedCall> PreparedCall::Prepare(Schema& schema, const Target& target, const CallFlags& flags) {
  const Result<const google::protobuf::MethodDescriptor*> method = schema.FindMethod(flags.method);
  KRPC_RETURN_IF_ERROR(method.status());
  KRPC_RETURN_IF_ERROR(CheckStandardInputIsReadOnce(flags, FileOfRequests(flags)));
  PreparedCall call;
  call.method_ = *method;
  call.method_name_ = std::string(call.method_->name());
  call.flags_ = &flags;
  call.max_text_bytes_ = 6 * target.client.max_frame_bytes;  // An escaped byte takes up to six.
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

Status PreparedCall::ReadRequests(Schema& schema) {
  const std::string file = flags_->request.empty() ? "-" : FileOfRequests(*flags_);
  if (method_->client_streaming() && !file.empty()) {
    KRPC_RETURN_IF_ERROR(CheckStandardInputIsReadOnce(*flags_, file));
    Result<std::unique_ptr<RequestTexts>> texts = RequestTexts::Open(file, flags_->format, max_text_bytes_);
    KRPC_RETURN_IF_ERROR(texts.status());
    requests_to_come_ = *std::move(texts);
    if (!TakesArrays()) requests_to_come_->OpenArrays();
    return Status::OK();
  }
  return ForEachRequestText([&](std::string text) {
    Result<AnyMessage> request = ParseRequest(std::move(text), schema);
    KRPC_RETURN_IF_ERROR(request.status());
    (method_->client_streaming() ? streamed_requests_.emplace_back() : request_) = *std::move(request);
    return Status::OK();
  });
}

Status PreparedCall::ForEachRequestText(const std::function<Status(std::string)>& use) const {
  const std::string file = FileOfRequests(*flags_);
  Result<std::string> all = file.empty() ? flags_->request : ReadFile(file, max_text_bytes_);
  KRPC_RETURN_IF_ERROR(all.status());
  if (flags_->requests_file.empty() && (!method_->client_streaming() || flags_->request.empty())) {
    const Status used = use(*all);
    if (used.ok()) return Status::OK();
    return Status(used.code(), "bad request: " + used.message() + HintAboutSeveral(*all, flags_->format));
  }
  RequestTexts texts(*std::move(all), flags_->format);
  if (!TakesArrays()) texts.OpenArrays();
  for (size_t number = 1;; ++number) {
    Result<std::optional<std::string>> text = texts.Next();
    if (!text.ok() || !*text) return text.status();
    const Status used = use(**std::move(text));
    if (used.ok()) continue;
    const std::string place = file.empty() ? "" : ", from line " + std::to_string(texts.line());
    return used.Prepend("bad request " + std::to_string(number) + place);
  }
}

bool PreparedCall::TakesArrays() const {
  const std::string_view type = method_->input_type()->full_name();
  return type == "google.protobuf.Value" || type == "google.protobuf.ListValue";
}

Result<AnyMessage> PreparedCall::ParseRequest(std::string text, Schema& schema) const {
  const std::unique_ptr<google::protobuf::Message> typed = NewMessage(*method_->input_type());
  KRPC_RETURN_IF_ERROR(ParseMessageText(std::move(text), flags_->format, schema, *typed));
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
