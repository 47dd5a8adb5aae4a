#include "reflector.h"

#include <google/protobuf/descriptor.pb.h>
#include <krpc/health/health.pb.h>
#include <krpc/reflection/reflection.pb.h>

#include <algorithm>

#include "grpc_status.h"

namespace krpc::http {
namespace {

const google::protobuf::DescriptorPool& Pool() { return *google::protobuf::DescriptorPool::generated_pool(); }

constexpr const char* kHealthService = "grpc.health.v1.Health";
constexpr const char* kHealthFile = "grpc/health/v1/health.proto";

// What stands in for gRPC's health service. It is not in the program's pool, where gRPC's own file may be.
std::string DescribeHealth() {
  google::protobuf::FileDescriptorProto file;
  file.set_name(kHealthFile);
  file.set_package("grpc.health.v1");
  file.set_syntax("proto3");
  health::CheckRequest::descriptor()->CopyTo(file.add_message_type());
  file.mutable_message_type(0)->set_name("HealthCheckRequest");
  GrpcHealth::descriptor()->CopyTo(file.add_message_type());
  file.mutable_message_type(1)->set_name("HealthCheckResponse");
  file.mutable_message_type(1)->mutable_field(0)->set_type_name(".grpc.health.v1.HealthCheckResponse.ServingStatus");
  file.add_service()->set_name("Health");
  google::protobuf::MethodDescriptorProto& check = *file.mutable_service(0)->add_method();
  check.set_name("Check");
  check.set_input_type(".grpc.health.v1.HealthCheckRequest");
  check.set_output_type(".grpc.health.v1.HealthCheckResponse");
  google::protobuf::MethodDescriptorProto& watch = *file.mutable_service(0)->add_method() = check;
  watch.set_name("Watch");
  watch.set_server_streaming(true);
  return file.SerializeAsString();
}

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
  adds_health_ = std::ranges::count(services_, "krpc.health.HealthService") > 0 &&
                 std::ranges::count(services_, kHealthService) == 0;
  if (adds_health_) services_.emplace_back(kHealthService);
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
  } else if (adds_health_ && (question.symbol().starts_with(kHealthService) || question.file_name() == kHealthFile)) {
    reply.mutable_files()->add_files(DescribeHealth());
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
