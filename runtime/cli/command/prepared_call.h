#pragma once

#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/empty.pb.h>
#include <krpc/proxy.h>

#include <functional>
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
  // Reads the sidecars, and leaves the requests to one of the next two.
  static Result<PreparedCall> Prepare(Schema& schema, const Target& target, const CallFlags& flags);

  // For one call. Those of a stream are left to come, unless they are on the command line.
  Status ReadRequests(Schema& schema);

  // Reads all the requests now. It stops at the first that `use` fails, and adds its place to the failure.
  Status ForEachRequestText(const std::function<Status(std::string)>& use) const;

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

  size_t max_text_bytes() const { return max_text_bytes_; }
  Result<AnyMessage> ParseRequest(std::string text, Schema& schema) const;
  std::unique_ptr<google::protobuf::Message> NewMessage(const google::protobuf::Descriptor& type) const;

 private:
  // Whether a JSON array is one request, and so cannot be a list of them.
  bool TakesArrays() const;

  const google::protobuf::MethodDescriptor* method_ = nullptr;
  std::string method_name_;
  std::unique_ptr<google::protobuf::DynamicMessageFactory> factory_ =
      std::make_unique<google::protobuf::DynamicMessageFactory>();
  const CallFlags* flags_ = nullptr;
  size_t max_text_bytes_ = 0;
  AnyMessage request_;
  std::vector<AnyMessage> streamed_requests_;
  std::unique_ptr<RequestTexts> requests_to_come_;
  std::vector<Sidecar> sidecars_;
  CallOptions options_;
};

}  // namespace krpc::cli
