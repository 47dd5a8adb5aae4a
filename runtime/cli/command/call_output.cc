#include "call_output.h"

#include <krpc/remote_error.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include "base/utf8.h"
#include "files.h"
#include "message_text.h"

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

}  // namespace

Status CallOutput::Explained(const Status& failure) const {
  std::string text = failure.message();
  if (failure.execution() == Execution::kMayHaveRun) text += " (the method may have run)";
  if (failure.remote_error() != nullptr) text += DetailsText(*failure.remote_error(), schema_, call_, format_);
  // InvalidArgument is a mistake in the command, after which the method has not been called.
  const bool is_late_mistake = failure.IsInvalidArgument() && failure.execution() != Execution::kNotRun;
  return {is_late_mistake ? StatusCode::kAborted : failure.code(), text};
}

void CallOutput::ShowMetadata(const std::vector<MetadataEntry>& metadata) const {
  if (!flags_.emit_metadata) return;
  for (const MetadataEntry& entry : metadata) {
    std::cerr << internal::ReadableText(entry.key + '=' + entry.value) << '\n';
  }
}

Status CallOutput::Show(const AnyMessage& response, const std::vector<Sidecar>& sidecars) {
  Status saved = SaveSidecars(sidecars);
  const std::unique_ptr<Message> typed = call_.NewMessage(*call_.method().output_type());
  if (!typed->ParsePartialFromString(response.SerializeAsString()) || !typed->IsInitialized()) {
    return Status::Corruption("the method ran, but its response is not a " + std::string(typed->GetTypeName()) +
                              "; is the schema the server's?");
  }
  KRPC_RETURN_IF_ERROR(Print(*typed));
  return saved;
}

// The call has run, so a response that JSON cannot show is shown all the same.
Status CallOutput::Print(const Message& response) {
  const Layout layout = call_.streaming() == internal::Streaming::kNone ? Layout::kIndented : Layout::kOneLine;
  const Result<PrintedMessage> printed = MessageText(response, format_, flags_.emit_defaults, schema_, layout);
  if (!printed.ok()) {
    const Result<PrintedMessage> plain = MessageText(response, Format::kText, flags_.emit_defaults, schema_);
    return Status::NotSupported("the method ran, and gave\n" + (plain.ok() ? plain->text : "") + "but " +
                                printed.status().message());
  }
  if (!(std::cout << printed->text << std::flush)) return Status::IOError("cannot write to standard output");
  if (printed->lacks_fields && !std::exchange(has_warned_of_fields_, true)) {
    std::cerr << "krpc: the response has fields that the schema lacks; --format=text shows them\n";
  }
  return Status::OK();
}

Status CallOutput::MakeSidecarsDir() const {
  const std::string& dir = flags_.sidecars_dir;
  if (dir.empty()) return Status::OK();
  std::error_code error;
  std::filesystem::create_directories(dir, error);
  if (!error && access(dir.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  return error ? Status::InvalidArgument("--sidecars_out: cannot write in " + dir + ": " + error.message()) : Status();
}

Status CallOutput::SaveSidecars(const std::vector<Sidecar>& sidecars) {
  const size_t first = std::exchange(sidecars_seen_, sidecars_seen_ + sidecars.size());
  if (flags_.sidecars_dir.empty()) {
    if (first == 0 && !sidecars.empty()) {
      std::cerr << "krpc: the response has sidecars (" << sidecars.size() << "), which --sidecars_out DIR would save\n";
    }
    return Status::OK();
  }
  for (size_t i = 0; i < sidecars.size(); ++i) {
    KRPC_RETURN_IF_ERROR(WriteFile(flags_.sidecars_dir + "/sidecar-" + std::to_string(first + i), sidecars[i].view()));
  }
  return Status::OK();
}

}  // namespace krpc::cli
