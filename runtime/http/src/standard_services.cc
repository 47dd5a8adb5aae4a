#include "standard_services.h"

#include <google/protobuf/descriptor.pb.h>
#include <krpc/health/health.pb.h>
#include <krpc/http.h>
#include <krpc/http/messages.pb.h>

#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace krpc::http {
namespace {

constexpr size_t kMostSchemaFiles = 2000;

// One stream of reflection, on which a server sends each file only once.
class Interview {
 public:
  Interview(const GrpcServer& server, std::string_view service)
      : channel_(server.client, server.address, server.proxy, service),
        stream_(channel_.OpenStream("ServerReflectionInfo", internal::Streaming::kBoth, Question(), server.call)) {}

  Result<GrpcSchema> Run(std::span<const std::string> types) {
    Question question;
    question.set_services("");
    const Result<Reply> listed = Ask(question);
    if (!listed.ok()) return listed.status();
    for (const Reply::Service& service : listed->services().services()) schema_.services.push_back(service.name());
    for (const std::span<const std::string> symbols : {std::span<const std::string>(schema_.services), types}) {
      for (const std::string& symbol : symbols) {
        question.set_symbol(symbol);
        KRPC_RETURN_IF_ERROR(Ask(question).status());
      }
    }
    for (const auto& [name, file] : received_) KRPC_RETURN_IF_ERROR(AddWithImports(name));
    return std::move(schema_);
  }

 private:
  Result<Reply> Ask(const Question& question) {
    std::ignore = stream_.writer.Write(question);  // The read tells why.
    Result<std::optional<Reply>> next = stream_.reader.Next();
    if (!next.ok()) return next.status();
    Reply reply = std::move(*next).value_or(Reply());
    if (reply.kind_case() == Reply::KIND_NOT_SET) return Status::Corruption("the server's reflection gave no reply");
    for (const std::string& bytes : reply.files().files()) {
      google::protobuf::FileDescriptorProto file;
      if (!file.ParseFromString(bytes)) return Status::Corruption("a file of the server's schema is damaged");
      received_.try_emplace(file.name(), file);
      if (received_.size() > kMostSchemaFiles) return Status::NotSupported("the server's schema has over 2,000 files");
    }
    return reply;
  }

  // NOLINTNEXTLINE(misc-no-recursion): at most once for each file.
  Status AddWithImports(const std::string& name) {
    if (!added_.insert(name).second) return {};
    if (!received_.contains(name)) {
      Question question;
      question.set_file_name(name);
      KRPC_RETURN_IF_ERROR(Ask(question).status());
    }
    const auto found = received_.find(name);
    if (found == received_.end()) return {};  // Building the file that imports it says so.
    for (const std::string& import : found->second.dependency()) KRPC_RETURN_IF_ERROR(AddWithImports(import));
    schema_.files.push_back(found->second.SerializeAsString());
    return {};
  }

  const internal::Channel channel_;
  Duplex<Question, Reply> stream_;
  std::map<std::string, google::protobuf::FileDescriptorProto> received_;
  std::set<std::string> added_;
  GrpcSchema schema_;
};

}  // namespace

Result<GrpcSchema> AskGrpcReflection(const GrpcServer& server, std::span<const std::string> types) {
  Result<GrpcSchema> schema = Interview(server, "grpc.reflection.v1.ServerReflection").Run(types);
  if (GrpcCodeOf(schema.status()) != GrpcCode::kUnimplemented) return schema;
  return Interview(server, "grpc.reflection.v1alpha.ServerReflection").Run(types);
}

Result<bool> AskGrpcHealth(const GrpcServer& server, const std::string& service) {
  health::CheckRequest request;  // gRPC's is the same on the wire.
  request.set_service(service);
  const internal::Channel channel(server.client, server.address, server.proxy, "grpc.health.v1.Health");
  const Result<GrpcHealth> reply = channel.Call<GrpcHealth>("Check", request, server.call);
  if (!reply.ok()) return reply.status();
  return reply->status() == GrpcHealth::SERVING;
}

}  // namespace krpc::http
