#include "reflector.h"

#include <google/protobuf/descriptor.pb.h>
#include <krpc/reflection/reflection.pb.h>

#include "grpc_status.h"

namespace krpc::http {
namespace {

const google::protobuf::DescriptorPool& Pool() { return *google::protobuf::DescriptorPool::generated_pool(); }

// NOLINTNEXTLINE(misc-no-recursion): as deep as the program's own imports.
void AddWithImports(const google::protobuf::FileDescriptor& file, std::set<const void*>& added, Reply::Files& files) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto proto;
  file.CopyTo(&proto);
  file.CopyJsonNameTo(&proto);
  files.add_files(proto.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddWithImports(*file.dependency(i), added, files);
}

}  // namespace

Reflector::Reflector(std::string_view schema) {
  reflection::GetSchemaResponse response;
  if (!response.ParseFromString(std::string(schema))) return;
  services_.assign(response.services().begin(), response.services().end());
  for (const std::string& bytes : response.files()) {
    google::protobuf::FileDescriptorProto file;
    if (const File* const known = file.ParseFromString(bytes) ? Pool().FindFileByName(file.name()) : nullptr) {
      files_.insert(known);
    }
  }
}

Reply Reflector::Answer(const Question& question) const {
  Reply reply;
  reply.set_host(question.host());
  *reply.mutable_question() = question;
  if (question.kind_case() == Question::kServices) {
    Reply::Services& list = *reply.mutable_services();
    for (const std::string& name : services_) list.add_services()->set_name(name);
  } else if (const File* const file = FindFile(question); files_.contains(file)) {
    std::set<const void*> added;
    AddWithImports(*file, added, *reply.mutable_files());
  } else if (!ListExtensions(question.extensions_of(), *reply.mutable_extensions())) {
    *reply.mutable_error() = MakeGrpcStatus(GrpcCode::kNotFound, "the server's schema has no such name");
  }
  return reply;
}

const Reflector::File* Reflector::FindFile(const Question& question) const {
  if (question.kind_case() == Question::kFileName) return Pool().FindFileByName(question.file_name());
  if (question.kind_case() == Question::kSymbol) {
    return Pool().FindFileContainingSymbol(question.symbol());
  }
  const auto* const extended = Pool().FindMessageTypeByName(question.extension().extended());
  const auto* const field =
      extended != nullptr ? Pool().FindExtensionByNumber(extended, question.extension().number()) : nullptr;
  return field != nullptr ? field->file() : nullptr;
}

bool Reflector::ListExtensions(const std::string& type, Reply::Extensions& list) const {
  const auto* const extended = Pool().FindMessageTypeByName(type);
  if (extended == nullptr || !files_.contains(extended->file())) return false;
  list.set_extended(type);
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  Pool().FindAllExtensions(extended, &fields);
  for (const auto* const field : fields) {
    if (files_.contains(field->file())) list.add_numbers(field->number());
  }
  return true;
}

}  // namespace krpc::http
