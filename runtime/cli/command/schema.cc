#include "schema.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>
#include <krpc/reflection/reflection.proxy.h>
#include <kudu/rpc/rpc_header.pb.h>
#include <kudu/util/pb_util.pb.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "base/text.h"
#include "near_name.h"
#include "protobuf_versions.h"

namespace krpc::cli {
namespace {

namespace fs = std::filesystem;
using google::protobuf::FileDescriptor;
using google::protobuf::MethodDescriptor;
using google::protobuf::ServiceDescriptor;

// The well-known types and Kudu's options, for imports that no -I folder has.
const google::protobuf::DescriptorPool& BuiltInFiles() {
  // Using them makes the linker keep them.
  std::ignore = kudu::rpc::ErrorStatusPB::descriptor();
  std::ignore = google::protobuf::FieldOptions().HasExtension(kudu::REDACT);
  return *google::protobuf::DescriptorPool::generated_pool();
}

// The name by which `file` is imported. One that is under none of `dirs` adds its own folder to them.
Result<std::string> ImportName(const std::string& file, std::vector<std::string>& dirs) {
  std::error_code error;
  if (!fs::exists(file, error)) {
    if (std::ranges::any_of(dirs, [&](const std::string& dir) { return fs::exists(fs::path(dir) / file, error); })) {
      return file;
    }
    return Status::InvalidArgument("--proto: there is no file " + file);
  }
  const fs::path path = fs::absolute(file).lexically_normal();
  for (const std::string& dir : dirs) {
    const fs::path inside = path.lexically_relative(fs::absolute(dir).lexically_normal());
    if (!inside.empty() && *inside.begin() != "..") return inside.string();
  }
  dirs.push_back(path.parent_path());
  return path.filename().string();
}

// NOLINTNEXTLINE(misc-no-recursion): protobuf limits the nesting.
void AddTypeNames(const google::protobuf::Descriptor& message, std::vector<std::string>& names) {
  names.emplace_back(message.full_name());
  for (int i = 0; i < message.enum_type_count(); ++i) names.emplace_back(message.enum_type(i)->full_name());
  for (int i = 0; i < message.nested_type_count(); ++i) AddTypeNames(*message.nested_type(i), names);
}

void AddMethodPaths(const ServiceDescriptor& service, std::vector<std::string>& paths) {
  for (int i = 0; i < service.method_count(); ++i) paths.push_back(PathOf(*service.method(i)));
}

}  // namespace

std::string PathOf(const MethodDescriptor& method) {
  return std::string(method.service()->full_name()) + "/" + std::string(method.name());
}

Result<Schema> Schema::Load(const Target& target, Client& client) {
  Schema schema;
  KRPC_RETURN_IF_ERROR(target.proto_files.empty() ? schema.AskServer(target, client) : schema.ReadFiles(target));
  std::ranges::sort(schema.service_names_);
  return schema;
}

Status Schema::ReadFiles(const Target& target) {
  std::vector<std::string> dirs = target.import_dirs;
  std::vector<std::string> names;
  for (const std::string& file : target.proto_files) {
    const Result<std::string> name = ImportName(file, dirs);
    KRPC_RETURN_IF_ERROR(name.status());
    names.push_back(*name);
  }
  if (target.import_dirs.empty()) dirs.emplace_back(".");

  google::protobuf::compiler::DiskSourceTree tree;
  for (const std::string& dir : dirs) tree.MapPath("", dir);
  google::protobuf::DescriptorPoolDatabase built_in(BuiltInFiles());
  google::protobuf::compiler::SourceTreeDescriptorDatabase sources(&tree, &built_in);
  FirstError error;
  sources.RecordErrorsTo(&error);
  const google::protobuf::DescriptorPool parsed(&sources, sources.GetValidationErrorCollector());
  for (const std::string& name : names) {
    const FileDescriptor* file = parsed.FindFileByName(name);
    if (file == nullptr) {
      const bool lacks_import = error.text().ends_with("File not found");
      return Status::InvalidArgument(error.text() + (lacks_import ? "; name its root folder with -I" : ""));
    }
    KRPC_RETURN_IF_ERROR(AddWithImports(*file));
  }
  for (const FileDescriptor* file : files_) {
    for (int i = 0; i < file->service_count(); ++i) service_names_.emplace_back(file->service(i)->full_name());
  }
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

Status Schema::AskServer(const Target& target, Client& client) {
  const reflection::ReflectionServiceProxy proxy(client, target.address, target.proxy);
  const Result<reflection::GetSchemaResponse> schema = proxy.GetSchema({}, target.call_options());
  const RemoteError* error = schema.status().remote_error();
  if (error != nullptr && error->code() == RpcErrorCode::kNoSuchService) {
    return Status::NotSupported(target.address +
                                " does not serve reflection; give its schema with --proto FILE -I DIR");
  }
  // What matters to the user is that their own call was not sent.
  KRPC_RETURN_IF_ERROR(schema.status().WithExecution(Execution::kNotRun));
  for (const std::string& bytes : schema->files()) {
    google::protobuf::FileDescriptorProto proto;
    const Status added = proto.ParseFromString(bytes) ? AddFile(proto) : Status::Corruption("a file is damaged");
    KRPC_RETURN_IF_ERROR(added.Prepend("cannot read the server's schema"));
  }
  service_names_.assign(schema->services().begin(), schema->services().end());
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
  const std::string path = name.starts_with('/') ? name.substr(1) : name;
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
