#include "rpc_options.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/unknown_field_set.h>

#include <set>
#include <utility>

#include "cpp_names.h"

namespace krpc::generator {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::FileDescriptor;
using google::protobuf::FileDescriptorProto;
using google::protobuf::MethodDescriptor;
using google::protobuf::ServiceDescriptorProto;
using google::protobuf::UnknownField;

struct RpcOptions::Option {
  std::string name;
  std::string extendee;
  int number;
  FieldDescriptor::Type type;  // A bool, or a string that holds an identifier.
};

namespace {

constexpr int kTrackNumber = 50006;
constexpr int kAuthzNumber = 50007;

// The files whose declarations `file` can name: itself, its imports, and what those import publicly.
std::vector<const FileDescriptor*> FilesInSight(const FileDescriptor& file) {
  std::vector<const FileDescriptor*> files = {&file};
  std::set<const FileDescriptor*> seen;
  const auto add = [&](const FileDescriptor* import) {
    if (seen.insert(import).second) files.push_back(import);
  };
  for (int i = 0; i < file.dependency_count(); ++i) add(file.dependency(i));
  for (size_t next = 1; next < files.size(); ++next) {
    for (int i = 0; i < files[next]->public_dependency_count(); ++i) add(files[next]->public_dependency(i));
  }
  return files;
}

template <typename Holder>
void AddExtensions(const Holder& holder, std::vector<const FieldDescriptor*>& extensions) {
  for (int i = 0; i < holder.extension_count(); ++i) {
    const FieldDescriptor* extension = holder.extension(i);
    if (extension->number() == kTrackNumber || extension->number() == kAuthzNumber) extensions.push_back(extension);
  }
}

std::vector<int> OptionsPath(const MethodDescriptor& method) {
  return {FileDescriptorProto::kServiceFieldNumber, method.service()->index(),
          ServiceDescriptorProto::kMethodFieldNumber, method.index(),
          google::protobuf::MethodDescriptorProto::kOptionsFieldNumber};
}

}  // namespace

RpcOptions::RpcOptions(const FileDescriptor& file, Diagnostics& diagnostics) : file_(file), diagnostics_(diagnostics) {
  std::vector<const Descriptor*> messages;
  for (const FileDescriptor* visible : FilesInSight(file)) {
    AddExtensions(*visible, extensions_);
    for (int i = 0; i < visible->message_type_count(); ++i) messages.push_back(visible->message_type(i));
  }
  while (!messages.empty()) {
    const Descriptor* message = messages.back();
    messages.pop_back();
    AddExtensions(*message, extensions_);
    for (int i = 0; i < message->nested_type_count(); ++i) messages.push_back(message->nested_type(i));
  }
}

std::optional<std::string> RpcOptions::DefaultAuthzMethod(const google::protobuf::ServiceDescriptor& service) const {
  return Read({"default_authz_method", "google.protobuf.ServiceOptions", kAuthzNumber, FieldDescriptor::TYPE_STRING},
              service.options(),
              {FileDescriptorProto::kServiceFieldNumber, service.index(), ServiceDescriptorProto::kOptionsFieldNumber});
}

std::optional<std::string> RpcOptions::AuthzMethod(const MethodDescriptor& method) const {
  return Read({"authz_method", "google.protobuf.MethodOptions", kAuthzNumber, FieldDescriptor::TYPE_STRING},
              method.options(), OptionsPath(method));
}

bool RpcOptions::TrackRpcResult(const MethodDescriptor& method) const {
  return Read({"track_rpc_result", "google.protobuf.MethodOptions", kTrackNumber, FieldDescriptor::TYPE_BOOL},
              method.options(), OptionsPath(method)) == "1";
}

std::optional<std::string> RpcOptions::Read(const Option& option, const google::protobuf::Message& options,
                                            std::vector<int> path) const {
  // In serialized form, known extensions and unknown fields look alike.
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(options.SerializePartialAsString())) {
    diagnostics_.Refuse(Position(file_, path), "these options cannot be parsed", "run protoc on the .proto file");
    return std::nullopt;
  }
  const UnknownField* field = nullptr;
  for (int i = 0; i < fields.field_count(); ++i) {
    if (fields.field(i).number() == option.number) field = &fields.field(i);
  }
  if (field == nullptr) return std::nullopt;

  path.push_back(option.number);
  const std::string position = Position(file_, std::move(path));
  if (!IsOurs(option, position)) return std::nullopt;

  const bool is_bool = option.type == FieldDescriptor::TYPE_BOOL;
  if (field->type() != (is_bool ? UnknownField::TYPE_VARINT : UnknownField::TYPE_LENGTH_DELIMITED)) {
    diagnostics_.Refuse(position, "option " + option.name + " has a value of the wrong type",
                        "import kudu/rpc/rpc_header.proto and use its option");
    return std::nullopt;
  }
  if (is_bool) return field->varint() != 0 ? "1" : "0";
  std::string value(field->length_delimited());
  if (IsIdentifier(value)) return value;
  diagnostics_.Refuse(position, option.name + " \"" + value + "\" is not a C++ identifier",
                      "name a member function, as in \"AuthorizeUser\"");
  return std::nullopt;
}

bool RpcOptions::IsOurs(const Option& option, const std::string& position) const {
  const FieldDescriptor* ours = nullptr;
  const FieldDescriptor* unrelated = nullptr;
  for (const FieldDescriptor* extension : extensions_) {
    if (extension->number() != option.number || extension->containing_type()->full_name() != option.extendee) continue;
    (extension->name() == option.name ? ours : unrelated) = extension;
  }
  // The numbers lie in the range that protobuf leaves to every organization, so other schemas use them too.
  if (ours == nullptr) return unrelated == nullptr;
  if (unrelated != nullptr) {
    diagnostics_.Refuse(position,
                        "options " + std::string(ours->full_name()) + " and " + std::string(unrelated->full_name()) +
                            " share the number " + std::to_string(option.number) + " and cannot be told apart",
                        "renumber the second, or import only one");
    return false;
  }
  if (ours->type() != option.type || ours->is_repeated()) {
    diagnostics_.Refuse(Position(*ours->file(), ours),
                        "option " + std::string(ours->full_name()) + " has the wrong type",
                        "declare it as an optional " + std::string(FieldDescriptor::TypeName(option.type)));
    return false;
  }
  return true;
}

}  // namespace krpc::generator
