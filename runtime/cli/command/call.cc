#include <google/protobuf/empty.pb.h>
#include <krpc/remote_error.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "commands.h"
#include "files.h"
#include "message_text.h"
#include "prepared_call.h"

namespace krpc::cli {
namespace {

using google::protobuf::Message;

// What a schema says of the details that come with an application's error, as lines that follow the error.
std::string DetailsText(const RemoteError& error, Schema& schema, const PreparedCall& call, Format format) {
  std::vector<const google::protobuf::FieldDescriptor*> extensions;
  if (const auto* carrier = schema.pool().FindMessageTypeByName("kudu.rpc.ErrorStatusPB")) {
    schema.pool().FindAllExtensions(carrier, &extensions);
  }
  std::string text;
  for (const google::protobuf::FieldDescriptor* extension : extensions) {
    if (extension->message_type() == nullptr) continue;
    const std::unique_ptr<Message> details = call.NewMessage(*extension->message_type());
    if (!error.GetDetails(extension->number(), details.get()).ok()) continue;
    Result<PrintedMessage> printed = MessageText(*details, format, /*emit_defaults=*/false, schema);
    if (!printed.ok() || printed->lacks_fields) printed = MessageText(*details, Format::kText, false, schema);
    text += "\n" + std::string(extension->full_name()) + ":\n";
    text += printed.ok() ? printed->text : printed.status().message();
    if (text.ends_with('\n')) text.pop_back();
  }
  return text;
}

Status Explained(const Status& failure, Schema& schema, const PreparedCall& call, Format format) {
  std::string text = failure.message();
  if (failure.execution() == Execution::kMayHaveRun) text += " (the method may have run)";
  if (failure.remote_error() != nullptr) text += DetailsText(*failure.remote_error(), schema, call, format);
  return {failure.code(), text};
}

// The call has run, so a response that JSON cannot show is shown all the same.
Status PrintResponse(const Message& response, Format format, bool emit_defaults, Schema& schema) {
  const Result<PrintedMessage> printed = MessageText(response, format, emit_defaults, schema);
  if (!printed.ok()) {
    const Result<PrintedMessage> plain = MessageText(response, Format::kText, emit_defaults, schema);
    return Status::NotSupported("the method ran, and gave\n" + (plain.ok() ? plain->text : "") + "but " +
                                printed.status().message());
  }
  std::cout << printed->text;
  if (printed->lacks_fields) {
    std::cerr << "krpc: the response has fields that the schema lacks; --format=text shows them\n";
  }
  return Status::OK();
}

Status MakeSidecarsDir(const std::string& dir) {
  std::error_code error;
  std::filesystem::create_directories(dir, error);
  if (!error && access(dir.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  return error ? Status::InvalidArgument("--sidecars_out: cannot write in " + dir + ": " + error.message()) : Status();
}

Status SaveSidecars(const std::vector<Sidecar>& sidecars, const std::string& dir) {
  if (dir.empty() && !sidecars.empty()) {
    std::cerr << "krpc: the response has sidecars (" << sidecars.size() << "), which --sidecars_out DIR would save\n";
    return Status::OK();
  }
  for (size_t i = 0; i < sidecars.size(); ++i) {
    KRPC_RETURN_IF_ERROR(WriteFile(dir + "/sidecar-" + std::to_string(i), sidecars[i].view()));
  }
  return Status::OK();
}

}  // namespace

Status Call(const Target& target, const CallFlags& flags, const OutputFlags& output) {
  Client client(target.client);
  Result<Schema> schema = Schema::Load(target, client);
  KRPC_RETURN_IF_ERROR(schema.status());
  const Result<PreparedCall> call = PreparedCall::Prepare(*schema, target, flags);
  KRPC_RETURN_IF_ERROR(call.status());
  if (!output.sidecars_dir.empty()) KRPC_RETURN_IF_ERROR(MakeSidecarsDir(output.sidecars_dir));

  std::vector<Sidecar> sidecars;
  CallOptions options = call->options();
  options.response_sidecars = &sidecars;
  const internal::Channel channel(client, target.address, target.proxy, call->method().service()->full_name());
  // An Empty keeps all fields, as unknown ones.
  const Result<google::protobuf::Empty> reply =
      channel.Call<google::protobuf::Empty>(call->method_ref(), call->request(), options);
  if (!reply.ok()) return Explained(reply.status(), *schema, *call, flags.format);

  Status saved = SaveSidecars(sidecars, output.sidecars_dir);
  const std::unique_ptr<Message> response = call->NewMessage(*call->method().output_type());
  if (!response->ParsePartialFromString(reply->SerializeAsString()) || !response->IsInitialized()) {
    return Status::Corruption("the method ran, but its response is not a " + std::string(response->GetTypeName()) +
                              "; is the schema the server's?");
  }
  KRPC_RETURN_IF_ERROR(PrintResponse(*response, flags.format, output.emit_defaults, *schema));
  return saved;
}

}  // namespace krpc::cli
