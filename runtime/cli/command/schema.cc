#include "schema.h"

#include <google/protobuf/descriptor.pb.h>
#include <krpc/reflection/reflection.proxy.h>

#include <algorithm>

#include "base/text.h"
#include "near_name.h"
#include "protobuf_versions.h"
#include "schema_files.h"

namespace krpc::cli {
namespace {

using google::protobuf::FileDescriptor;
using google::protobuf::MethodDescriptor;
using google::protobuf::ServiceDescriptor;

// The first two are the reflection service's.
constexpr size_t kMaxTypesInOneQuestion = 100;
constexpr size_t kMaxTypeNameBytes = 1000;
constexpr size_t kMaxTypesAskedFor = 1000;

// NOLINTNEXTLINE(misc-no-recursion): protobuf limits the nesting.
void AddTypeNames(const google::protobuf::Descriptor& message, std::vector<std::string>& names) {
  names.emplace_back(message.full_name());
  for (int i = 0; i < message.enum_type_count(); ++i) names.emplace_back(message.enum_type(i)->full_name());
  for (int i = 0; i < message.nested_type_count(); ++i) AddTypeNames(*message.nested_type(i), names);
}

void AddMethodPaths(const ServiceDescriptor& service, std::vector<std::string>& paths) {
  for (int i = 0; i < service.method_count(); ++i) paths.push_back(PathOf(*service.method(i)));
}

Result<reflection::GetSchemaResponse> AskReflection(Client& client, const Target& target,
                                                    std::span<const std::string> types) {
  reflection::GetSchemaRequest request;
  for (const std::string& type : types) request.add_types(type);
  const reflection::ReflectionServiceProxy proxy(client, target.address, target.proxy);
  Result<reflection::GetSchemaResponse> schema = proxy.GetSchema(request, target.call_options());
#ifdef KRPC_HAS_HTTP
  if (target.is_grpc() && IsNotServed(schema.status())) {
    const Result<http::GrpcSchema> theirs =
        http::AskGrpcReflection({client, target.address, target.proxy, target.call_options()}, types);
    if (!theirs.ok()) return theirs.status();
    schema = reflection::GetSchemaResponse();
    for (const std::string& service : theirs->services) schema->add_services(service);
    for (const std::string& file : theirs->files) schema->add_files(file);
  }
#endif
  return schema;
}

}  // namespace

std::string WithoutLeadingMark(const std::string& name) {
  return name.substr(name.starts_with('.') || name.starts_with('/') ? 1 : 0);
}

std::string PathOf(const MethodDescriptor& method) {
  return std::string(method.service()->full_name()) + "/" + std::string(method.name());
}

Result<Schema> Schema::Load(const Target& target, Client& client) {
  Schema schema(target, client);
  KRPC_RETURN_IF_ERROR(target.has_schema_files() ? schema.ReadFiles() : schema.AskServer({}));
  return schema;
}

Status Schema::LearnTypes(const std::set<std::string>& names) {
  std::vector<std::string> wanted;
  for (const std::string& name : names) {
    if (name.size() > kMaxTypeNameBytes || pool_->FindMessageTypeByName(name) != nullptr) continue;
    const auto* type = name.starts_with("google.protobuf.") ? BuiltInFiles().FindMessageTypeByName(name) : nullptr;
    if (type != nullptr) {
      KRPC_RETURN_IF_ERROR(AddWithImports(*type->file()));
    } else if (!target_->has_schema_files() && asked_types_.size() < kMaxTypesAskedFor &&
               asked_types_.insert(name).second) {
      wanted.push_back(name);
    }
  }
  for (size_t first = 0; first < wanted.size(); first += kMaxTypesInOneQuestion) {
    const size_t count = std::min(kMaxTypesInOneQuestion, wanted.size() - first);
    KRPC_RETURN_IF_ERROR(AskServer(std::span(wanted).subspan(first, count)));
  }
  return Status::OK();
}

Status Schema::NoSuchType(const std::string& name) const {
  const std::string near = DidYouMean(name, AllNames());
  return Status::InvalidArgument("an Any holds " + internal::Quoted(name) + ", which " +
                                 (target_->has_schema_files() ? "the schema lacks" : "the server does not describe") +
                                 (near.empty() ? "; give its file, and the service's, with --proto" : near));
}

Status Schema::ReadFiles() {
  SchemaFiles sources(*target_);
  const Result<std::vector<const FileDescriptor*>> named = sources.Read();
  KRPC_RETURN_IF_ERROR(named.status());
  for (const FileDescriptor* file : *named) KRPC_RETURN_IF_ERROR(AddWithImports(*file));
  for (const FileDescriptor* file : files_) {
    for (int i = 0; i < file->service_count(); ++i) service_names_.emplace_back(file->service(i)->full_name());
  }
  std::ranges::sort(service_names_);
  return Status::OK();
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the parser has been.
Status Schema::AddWithImports(const FileDescriptor& file) {
  if (pool_->FindFileByName(file.name()) != nullptr) return Status::OK();
  for (int i = 0; i < file.dependency_count(); ++i) KRPC_RETURN_IF_ERROR(AddWithImports(*file.dependency(i)));
  google::protobuf::FileDescriptorProto proto;
  file.CopyTo(&proto);
  file.CopySourceCodeInfoTo(&proto);
  return AddFile(proto);
}

Status Schema::AskServer(std::span<const std::string> types) {
  const Result<reflection::GetSchemaResponse> schema = AskReflection(*client_, *target_, types);
  if (IsNotServed(schema.status())) {
    return Status::NotSupported(target_->address +
                                " does not serve reflection; give its schema with --proto FILE -I DIR");
  }
  // What matters to the user is that their own call was not sent.
  KRPC_RETURN_IF_ERROR(schema.status().WithExecution(Execution::kNotRun));
  for (const std::string& bytes : schema->files()) {
    google::protobuf::FileDescriptorProto proto;
    if (!proto.ParseFromString(bytes)) return Status::Corruption("cannot read the server's schema: a file is damaged");
    if (pool_->FindFileByName(proto.name()) != nullptr) continue;
    KRPC_RETURN_IF_ERROR(AddFile(proto).Prepend("cannot read the server's schema"));
  }
  service_names_.assign(schema->services().begin(), schema->services().end());
  std::ranges::sort(service_names_);
  return Status::OK();
}

Status Schema::AddFile(const google::protobuf::FileDescriptorProto& proto) {
  FirstError error;
  const FileDescriptor* file = pool_->BuildFileCollectingErrors(proto, &error);
  if (file == nullptr) return Status::Corruption(error.text());
  files_.push_back(file);
  return Status::OK();
}

std::vector<std::string> Schema::AllNames() const {
  std::vector<std::string> names = service_names_;
  for (const FileDescriptor* file : files_) {
    for (int i = 0; i < file->service_count(); ++i) AddMethodPaths(*file->service(i), names);
    for (int i = 0; i < file->message_type_count(); ++i) AddTypeNames(*file->message_type(i), names);
    for (int i = 0; i < file->enum_type_count(); ++i) names.emplace_back(file->enum_type(i)->full_name());
  }
  return names;
}

Result<const ServiceDescriptor*> Schema::FindService(const std::string& name) const {
  if (!std::ranges::binary_search(service_names_, name)) {
    return Status::InvalidArgument("there is no service " + internal::Quoted(name) +
                                   DidYouMeanOrList(name, service_names_, "the services are"));
  }
  if (const ServiceDescriptor* service = pool_->FindServiceByName(name)) return service;
  return Status::NotSupported("the server has no schema of " + name +
                              ", as with the lite runtime; give it with --proto FILE -I DIR");
}

Result<const MethodDescriptor*> Schema::FindMethod(const std::string& name) const {
  const std::string path = WithoutLeadingMark(name);
  const size_t split = path.find_last_of("/.");
  const Result<const ServiceDescriptor*> service = FindService(path.substr(0, split));
  std::vector<std::string> candidates;
  if (service.ok() && split != std::string::npos) {
    const std::string bare = path.substr(split + 1);
    if (const MethodDescriptor* method = (*service)->FindMethodByName(bare)) return method;
    for (int i = 0; i < (*service)->method_count(); ++i) candidates.emplace_back((*service)->method(i)->name());
    return Status::InvalidArgument(path.substr(0, split) + " has no method " + internal::Quoted(bare) +
                                   DidYouMeanOrList(bare, candidates, "it has"));
  }
  for (const std::string& known : service_names_) {
    if (const ServiceDescriptor* other = pool_->FindServiceByName(known)) AddMethodPaths(*other, candidates);
  }
  const std::string near = DidYouMean(path, candidates);
  if (near.empty() && !service.ok() && path.find('/') != std::string::npos) return service.status();
  return Status::InvalidArgument("there is no method " + internal::Quoted(name) +
                                 (near.empty() ? "; write it as package.Service/Method" : near));
}

}  // namespace krpc::cli
