// Asks a gRPC server's standard services what KRPC's own would tell. It is for the `krpc` command, and blocks.
#pragma once

#include <krpc/export.h>
#include <krpc/proxy.h>
#include <krpc/result.h>

#include <span>
#include <string>
#include <vector>

namespace krpc::http {

struct GrpcServer {
  Client& client;
  Address address;
  ProxyOptions proxy;
  CallOptions call;
};

struct GrpcSchema {
  std::vector<std::string> services;
  std::vector<std::string> files;  // Each is a FileDescriptorProto, after those that it imports.
};

// The files of its services, and of those `types` that it knows.
KRPC_EXPORT Result<GrpcSchema> AskGrpcReflection(const GrpcServer& server, std::span<const std::string> types);

// True if it is serving.
KRPC_EXPORT Result<bool> AskGrpcHealth(const GrpcServer& server, const std::string& service);

}  // namespace krpc::http
