#pragma once

#include <google/protobuf/descriptor.h>

#include <optional>
#include <string>
#include <vector>

#include "diagnostics.h"

namespace krpc::generator {

// Reads and checks the options that kudu/rpc/rpc_header.proto declares. It finds them by number, and the plugin links
// no copy of that file, so any copy will do. A mistake goes to `diagnostics`, and the option then counts as unset.
class RpcOptions {
 public:
  RpcOptions(const google::protobuf::FileDescriptor& file, Diagnostics& diagnostics);

  std::optional<std::string> DefaultAuthzMethod(const google::protobuf::ServiceDescriptor& service) const;
  std::optional<std::string> AuthzMethod(const google::protobuf::MethodDescriptor& method) const;
  bool TrackRpcResult(const google::protobuf::MethodDescriptor& method) const;

 private:
  struct Option;

  // The option's value, with a bool as "0" or "1". `path` leads to `options` in the file.
  std::optional<std::string> Read(const Option& option, const google::protobuf::Message& options,
                                  std::vector<int> path) const;
  // Whether the option's number, which is set at `position`, stands for our option.
  bool IsOurs(const Option& option, const std::string& position) const;

  const google::protobuf::FileDescriptor& file_;
  Diagnostics& diagnostics_;
  std::vector<const google::protobuf::FieldDescriptor*> extensions_;  // Those in sight that have one of our numbers.
};

}  // namespace krpc::generator
