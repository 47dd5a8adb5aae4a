#pragma once

#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/empty.pb.h>
#include <krpc/proxy.h>

#include <memory>
#include <string>
#include <vector>

#include "commands.h"
#include "request_texts.h"
#include "schema.h"

namespace krpc::cli {

// It keeps all fields, as unknown ones, at less cost than a message that is made at run time.
using AnyMessage = google::protobuf::Empty;

// All that a call sends, read and checked. It must not outlive its schema, target or flags.
class PreparedCall {
 public:
  // When the requests of a stream are read, if they come from a file or standard input.
  enum class Reading { kBeforehand, kAsTheyCome };

  static Result<PreparedCall> Prepare(Schema& schema, const Target& target, const CallFlags& flags, Reading reading);

  const google::protobuf::MethodDescriptor& method() const { return *method_; }
  internal::Streaming streaming() const;
  // The one that the call begins with, which is empty where the requests are a stream.
  const AnyMessage& request() const { return request_; }
  const CallOptions& options() const { return options_; }
  internal::MethodRef method_ref() const { return {method_name_.c_str()}; }

  // A stream's requests are those that have been read and, unless it is null, those still to come. Each goes with
  // the sidecars.
  const std::vector<AnyMessage>& streamed_requests() const { return streamed_requests_; }
  RequestTexts* requests_to_come() const { return requests_to_come_.get(); }
  const std::vector<Sidecar>& sidecars() const { return sidecars_; }

  Result<AnyMessage> ParseRequest(std::string text, Schema& schema) const;
  std::unique_ptr<google::protobuf::Message> NewMessage(const google::protobuf::Descriptor& type) const;

 private:
  Status ReadRequests(const std::string& source, Reading reading, size_t max_bytes, Schema& schema);

  const google::protobuf::MethodDescriptor* method_ = nullptr;
  std::string method_name_;
  std::unique_ptr<google::protobuf::DynamicMessageFactory> factory_ =
      std::make_unique<google::protobuf::DynamicMessageFactory>();
  Format format_ = Format::kJson;
  AnyMessage request_;
  std::vector<AnyMessage> streamed_requests_;
  std::unique_ptr<RequestTexts> requests_to_come_;
  std::vector<Sidecar> sidecars_;
  CallOptions options_;
};

}  // namespace krpc::cli
