#pragma once

#include <google/protobuf/descriptor.h>
#include <krpc/result.h>

#include <memory>
#include <string>
#include <vector>

#include "commands.h"

namespace krpc::cli {

// The services of a server or of some .proto files, with their messages.
class Schema {
 public:
  // From the target's .proto files or, if it has none, by reflection through `client`.
  static Result<Schema> Load(const Target& target, Client& client);

  const google::protobuf::DescriptorPool& pool() const { return *pool_; }
  // Sorted.
  const std::vector<std::string>& service_names() const { return service_names_; }
  // Of all services, methods, messages and enums.
  std::vector<std::string> AllNames() const;

  // A failure names what is near.
  Result<const google::protobuf::ServiceDescriptor*> FindService(const std::string& name) const;
  // "package.Service/Method", or with a dot for the slash.
  Result<const google::protobuf::MethodDescriptor*> FindMethod(const std::string& name) const;

 private:
  Status ReadFiles(const Target& target);
  Status AskServer(const Target& target, Client& client);
  Status AddFile(const google::protobuf::FileDescriptorProto& proto);
  Status AddWithImports(const google::protobuf::FileDescriptor& file);

  std::unique_ptr<google::protobuf::DescriptorPool> pool_ = std::make_unique<google::protobuf::DescriptorPool>();
  std::vector<const google::protobuf::FileDescriptor*> files_;
  std::vector<std::string> service_names_;
};

// "package.Service/Method".
std::string PathOf(const google::protobuf::MethodDescriptor& method);

}  // namespace krpc::cli
