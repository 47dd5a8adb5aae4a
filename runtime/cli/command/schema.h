#pragma once

#include <google/protobuf/descriptor.h>
#include <krpc/result.h>

#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "commands.h"

namespace krpc::cli {

// The services of a server or of some files, with their messages.
class Schema {
 public:
  // From the target's files or, if it has none, by reflection through `client`. Both must outlive the schema.
  static Result<Schema> Load(const Target& target, Client& client);

  // Adds those of these messages that are protobuf's own or that reflection gives, for an Any to hold. It asks the
  // server for each name once, and for 1,000 in all.
  Status LearnTypes(const std::set<std::string>& names);
  // Says that the schema lacks that message, and how to give it.
  Status NoSuchType(const std::string& name) const;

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
  Schema(const Target& target, Client& client) : target_(&target), client_(&client) {}

  Status ReadFiles();
  Status AskServer(std::span<const std::string> types);
  Status AddFile(const google::protobuf::FileDescriptorProto& proto);
  Status AddWithImports(const google::protobuf::FileDescriptor& file);

  const Target* target_;
  Client* client_;
  std::unique_ptr<google::protobuf::DescriptorPool> pool_ = std::make_unique<google::protobuf::DescriptorPool>();
  std::vector<const google::protobuf::FileDescriptor*> files_;
  std::vector<std::string> service_names_;
  std::set<std::string> asked_types_;
};

// A declaration writes a name with a leading dot, and gRPC a path with a leading slash. Users paste both.
std::string WithoutLeadingMark(const std::string& name);
// "package.Service/Method".
std::string PathOf(const google::protobuf::MethodDescriptor& method);

}  // namespace krpc::cli
