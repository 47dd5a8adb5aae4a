#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <krpc/reflection.h>
#include <krpc/reflection/reflection.service.h>
#include <krpc/server.h>

#include <memory>
#include <set>
#include <string>
#include <utility>

#include "server/served_names.h"

namespace krpc {
namespace {

using google::protobuf::FileDescriptor;

// NOLINTNEXTLINE(misc-no-recursion): as deep as the program's own imports.
void AddWithImports(const FileDescriptor& file, std::set<const FileDescriptor*>& added,
                    reflection::GetSchemaResponse& schema) {
  if (!added.insert(&file).second) return;
  for (int i = 0; i < file.dependency_count(); ++i) AddWithImports(*file.dependency(i), added, schema);
  google::protobuf::FileDescriptorProto proto;
  file.CopyTo(&proto);
  schema.add_files(proto.SerializeAsString());
}

class Reflection final : public reflection::ReflectionServiceIf {
 public:
  explicit Reflection(ReflectionOptions options) : options_(std::move(options)) {}

  void GetSchema(const reflection::GetSchemaRequest* /*request*/, reflection::GetSchemaResponse* response,
                 RpcContext* context) override {
    if (options_.authorize && !options_.authorize(*context)) {
      return context->RespondRpcFailure(RpcErrorCode::kUnauthorized,
                                        Status::NotAuthorized("this user may not read the server's schema"));
    }
    std::set<const FileDescriptor*> added;
    for (const std::string& name : internal::ServedNames(*context)) {
      response->add_services(name);
      const auto* service = google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(name);
      if (service != nullptr) AddWithImports(*service->file(), added, *response);
    }
    context->RespondSuccess();
  }

 private:
  const ReflectionOptions options_;
};

}  // namespace

void AddReflectionService(Server& server, ReflectionOptions options) {
  server.AddService(std::make_shared<Reflection>(std::move(options)),
                    {.dispatch = Dispatch::kWorkers, .threads = 2, .max_queued_calls = 100});
}

}  // namespace krpc
