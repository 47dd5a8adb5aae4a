#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <krpc/reflection.h>
#include <krpc/reflection/reflection.service.h>
#include <krpc/server.h>

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/served_names.h"

namespace krpc {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;

constexpr int kMaxTypes = 100;
constexpr size_t kMaxTypeNameBytes = 1000;

// Collects files of the program, each once and after its imports.
class FileSet {
 public:
  explicit FileSet(reflection::GetSchemaResponse& schema) : schema_(schema) {}

  // NOLINTBEGIN(misc-no-recursion): as deep as the program's own imports and messages.
  void Add(const FileDescriptor& file) {
    if (!added_.insert(&file).second) return;
    for (int i = 0; i < file.dependency_count(); ++i) Add(*file.dependency(i));
    google::protobuf::FileDescriptorProto proto;
    file.CopyTo(&proto);
    schema_.add_files(proto.SerializeAsString());
    // What extends protobuf's own messages is an option, which no call carries.
    if (file.package() == "google.protobuf") return;
    for (int i = 0; i < file.message_type_count(); ++i) NoteExtensions(*file.message_type(i));
  }

  void NoteExtensions(const Descriptor& message) {
    if (message.extension_range_count() > 0) message.file()->pool()->FindAllExtensions(&message, &extensions_);
    for (int i = 0; i < message.nested_type_count(); ++i) NoteExtensions(*message.nested_type(i));
  }
  // NOLINTEND(misc-no-recursion)

  // A step of its own, since such a file imports the one that it extends, which may be half added.
  void AddFilesOfExtensions() {
    while (!extensions_.empty()) {
      const FileDescriptor* file = extensions_.back()->file();
      extensions_.pop_back();
      Add(*file);
    }
  }

  bool Has(const FileDescriptor* file) const { return added_.contains(file); }

 private:
  reflection::GetSchemaResponse& schema_;
  std::set<const FileDescriptor*> added_;
  std::vector<const google::protobuf::FieldDescriptor*> extensions_;
};

class Reflection final : public reflection::ReflectionServiceIf {
 public:
  explicit Reflection(ReflectionOptions options) : options_(std::move(options)) {}

  void GetSchema(const reflection::GetSchemaRequest* request, reflection::GetSchemaResponse* response,
                 RpcContext* context) override {
    if (options_.authorize && !options_.authorize(*context)) {
      return context->RespondRpcFailure(RpcErrorCode::kUnauthorized,
                                        Status::NotAuthorized("this user may not read the server's schema"));
    }
    const auto is_long = [](const std::string& name) { return name.size() > kMaxTypeNameBytes; };
    if (request->types_size() > kMaxTypes || std::ranges::any_of(request->types(), is_long)) {
      return context->RespondFailure(Status::InvalidArgument("ask for at most 100 types, of 1,000 bytes each"));
    }
    const DescriptorPool& pool = *DescriptorPool::generated_pool();
    FileSet files(*response);
    for (const std::string& name : internal::ServedNames(*context)) {
      response->add_services(name);
      if (const auto* service = pool.FindServiceByName(name)) files.Add(*service->file());
    }
    // Its extensions are the details of the services' errors.
    if (const Descriptor* error = pool.FindMessageTypeByName("kudu.rpc.ErrorStatusPB")) files.NoteExtensions(*error);
    files.AddFilesOfExtensions();
    // Without an Any, the program's other messages are none of a caller's business.
    if (files.Has(pool.FindFileByName("google/protobuf/any.proto"))) {
      for (const std::string& name : request->types()) {
        if (const Descriptor* type = pool.FindMessageTypeByName(name)) files.Add(*type->file());
      }
      files.AddFilesOfExtensions();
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
