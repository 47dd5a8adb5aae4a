#include "bench_requests.h"

#include <algorithm>
#include <utility>

namespace krpc::cli {

Result<BenchRequests> BenchRequests::Read(const PreparedCall& call, Schema& schema, const CallFlags& flags,
                                          const BenchFlags& load) {
  const bool is_stream = call.method().client_streaming();
  const bool has_file = !flags.requests_file.empty();
  if (has_file && is_stream) {
    return Status::InvalidArgument("--requests gives each call one request; give those of a stream as @FILE");
  }
  BenchRequests requests(call, schema);
  KRPC_RETURN_IF_ERROR(call.ForEachRequestText([&](std::string text) {
    if (load.is_template) return requests.AddTemplate(text);
    const std::string hint = text.find("{{") != std::string::npos ? "\nPlaceholders need --template" : "";
    Result<AnyMessage> request = call.ParseRequest(std::move(text), schema);
    if (!request.ok()) return Status(request.status().code(), request.status().message() + hint);
    requests.messages_.push_back(*std::move(request));
    return Status::OK();
  }));
  if (has_file && requests.messages_.empty() && requests.templates_.empty()) {
    return Status::InvalidArgument("--requests: " + flags.requests_file + " has no requests");
  }
  if (load.is_template && std::ranges::none_of(requests.templates_, &RequestTemplate::has_placeholders)) {
    return Status::InvalidArgument("--template needs a request with a placeholder, such as {{number}}");
  }
  return requests;
}

Status BenchRequests::AddTemplate(const std::string& text) {
  Result<RequestTemplate> parsed = RequestTemplate::Parse(text, call_->max_text_bytes());
  KRPC_RETURN_IF_ERROR(parsed.status());
  KRPC_RETURN_IF_ERROR(call_->ParseRequest(parsed->Fill(0, random_), *schema_).status());
  templates_.push_back(*std::move(parsed));
  return Status::OK();
}

Result<std::vector<AnyMessage>> BenchRequests::Make(uint64_t number) {
  std::vector<AnyMessage> made;
  for (const RequestTemplate& each : ShareOf(std::span(templates_), number)) {
    Result<AnyMessage> request = call_->ParseRequest(each.Fill(number, random_), *schema_);
    if (!request.ok()) {
      return Status::Aborted("the run ended at call " + std::to_string(number) +
                             ", for which the template gave a bad request: " + request.status().message());
    }
    made.push_back(*std::move(request));
  }
  return made;
}

}  // namespace krpc::cli
