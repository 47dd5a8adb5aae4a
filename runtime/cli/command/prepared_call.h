#pragma once

#include <google/protobuf/dynamic_message.h>
#include <krpc/proxy.h>

#include <memory>
#include <string>
#include <vector>

#include "commands.h"
#include "schema.h"

namespace krpc::cli {

// All that a call sends, read and checked. It must not outlive its schema, target or flags.
class PreparedCall {
 public:
  static Result<PreparedCall> Prepare(Schema& schema, const Target& target, const CallFlags& flags);

  const google::protobuf::MethodDescriptor& method() const { return *method_; }
  const google::protobuf::Message& request() const { return *request_; }
  const CallOptions& options() const { return options_; }
  internal::MethodRef method_ref() const { return {method_name_.c_str()}; }

  std::unique_ptr<google::protobuf::Message> NewMessage(const google::protobuf::Descriptor& type) const;

 private:
  const google::protobuf::MethodDescriptor* method_ = nullptr;
  std::string method_name_;
  std::unique_ptr<google::protobuf::DynamicMessageFactory> factory_ =
      std::make_unique<google::protobuf::DynamicMessageFactory>();
  std::unique_ptr<google::protobuf::Message> request_;
  std::vector<Sidecar> sidecars_;
  CallOptions options_;
};

}  // namespace krpc::cli
