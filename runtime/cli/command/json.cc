#include "json.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/type.pb.h>
#include <google/protobuf/unknown_field_set.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <memory>
#include <vector>

#include "gaps.h"
#include "protobuf_versions.h"

namespace krpc::cli {
namespace {

namespace pb = google::protobuf;

constexpr char kUrlPrefix[] = "type.googleapis.com";

std::string UrlOf(const std::string& type_name) { return kUrlPrefix + ("/" + type_name); }

google::protobuf::util::JsonPrintOptions PrintOptions(bool emit_defaults, Layout layout) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = layout == Layout::kIndented;
  options.preserve_proto_field_names = true;
  PrintDefaults(options, emit_defaults);
  return options;
}

std::string WholeLines(const std::string& text) { return text.ends_with('\n') ? text : text + '\n'; }

}  // namespace

// Deterministic serialization sorts a map, and the printer keeps the order of the bytes.
Result<std::string> ToSortedJson(const pb::Struct& object) {
  std::string bytes;
  {
    pb::io::StringOutputStream stream(&bytes);
    pb::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    if (!object.SerializeToCodedStream(&coded)) return Status::NotSupported("it is too large");
  }
  const std::unique_ptr<pb::util::TypeResolver> types(
      pb::util::NewTypeResolverForDescriptorPool(kUrlPrefix, pb::DescriptorPool::generated_pool()));
  std::string json;
  const auto printed = pb::util::BinaryToJsonString(types.get(), UrlOf("google.protobuf.Struct"), bytes, &json,
                                                    PrintOptions(/*emit_defaults=*/false, Layout::kIndented));
  if (!printed.ok()) return Status::NotSupported(std::string(printed.message()));
  return WholeLines(json);
}

#if GOOGLE_PROTOBUF_VERSION >= 4022000

Status FromJson(const std::string& json, google::protobuf::Message& message) {
  const auto parsed = google::protobuf::util::JsonStringToMessage(json, &message);
  return parsed.ok() ? Status::OK() : Status::InvalidArgument(std::string(parsed.message()));
}

Result<std::string> ToJson(const google::protobuf::Message& message, bool emit_defaults, Layout layout) {
  std::string json;
  const auto printed = google::protobuf::util::MessageToJsonString(message, &json, PrintOptions(emit_defaults, layout));
  if (!printed.ok()) return Status::NotSupported(std::string(printed.message()));
  return WholeLines(json);
}

#else

// Release 3.21 passes over extensions and groups. It converts between JSON and bytes by types that it asks for, so it
// is told that an extension is a field and a group is a message, and given bytes to match.
namespace {

class PlainTypes final : public pb::util::TypeResolver {
 public:
  explicit PlainTypes(const pb::DescriptorPool& pool)
      : pool_(pool), declared_(pb::util::NewTypeResolverForDescriptorPool(kUrlPrefix, &pool)) {}

  pb::util::Status ResolveMessageType(const std::string& url, pb::Type* type) override {
    const std::string name = TypeNameOf(url);
    if (pb::util::Status found = declared_->ResolveMessageType(UrlOf(name), type); !found.ok()) return found;
    std::vector<const pb::FieldDescriptor*> extensions;
    pool_.FindAllExtensions(pool_.FindMessageTypeByName(name), &extensions);
    for (const pb::FieldDescriptor* extension : extensions) Describe(*extension, *type->add_fields());
    for (pb::Field& field : *type->mutable_fields()) {
      if (field.kind() == pb::Field::TYPE_GROUP) field.set_kind(pb::Field::TYPE_MESSAGE);
    }
    return {};
  }

  pb::util::Status ResolveEnumType(const std::string& url, pb::Enum* type) override {
    return declared_->ResolveEnumType(url, type);
  }

 private:
  static void Describe(const pb::FieldDescriptor& extension, pb::Field& field) {
    field.set_name("[" + extension.full_name() + "]");
    field.set_json_name(field.name());
    field.set_number(extension.number());
    field.set_kind(static_cast<pb::Field::Kind>(extension.type()));
    field.set_cardinality(extension.is_repeated() ? pb::Field::CARDINALITY_REPEATED : pb::Field::CARDINALITY_OPTIONAL);
    if (extension.message_type() != nullptr) field.set_type_url(UrlOf(extension.message_type()->full_name()));
    if (extension.enum_type() != nullptr) field.set_type_url(UrlOf(extension.enum_type()->full_name()));
  }

  const pb::DescriptorPool& pool_;
  const std::unique_ptr<pb::util::TypeResolver> declared_;
};

enum class Groups { kAsMessages, kAsDeclared };

// The type of the message in the field `number` of `fields`, if it has one.
const pb::Descriptor* TypeIn(const pb::UnknownFieldSet& fields, const pb::Descriptor& type, int number,
                             bool& is_group) {
  const pb::DescriptorPool& pool = *type.file()->pool();
  const pb::FieldDescriptor* field = type.FindFieldByNumber(number);
  if (field == nullptr) field = pool.FindExtensionByNumber(&type, number);
  is_group = field != nullptr && field->type() == pb::FieldDescriptor::TYPE_GROUP;
  if (!IsAny(type) || number != 2) return field != nullptr ? field->message_type() : nullptr;
  for (int i = fields.field_count() - 1; i >= 0; --i) {
    const pb::UnknownField& url = fields.field(i);
    if (url.number() == 1 && url.type() == pb::UnknownField::TYPE_LENGTH_DELIMITED) {
      return pool.FindMessageTypeByName(TypeNameOf(url.length_delimited()));
    }
  }
  return nullptr;
}

// Writes the groups in `bytes`, a message of `type`, in the other form.
// NOLINTNEXTLINE(misc-no-recursion): it counts the depth.
Status Regroup(std::string& bytes, const pb::Descriptor& type, Groups form, int depth = 0) {
  pb::UnknownFieldSet fields;
  if (depth > 200 || !fields.ParseFromString(bytes)) {
    return Status::InvalidArgument("a " + type.full_name() + " is damaged, or nested too deeply");
  }
  if (type.options().message_set_wire_format() && !fields.empty()) {
    return Status::InvalidArgument(type.full_name() + " is a message set, which needs --format=text");
  }
  pb::UnknownFieldSet result;
  for (int i = 0; i < fields.field_count(); ++i) {
    const pb::UnknownField& field = fields.field(i);
    bool is_group = false;
    const pb::Descriptor* inner_type = TypeIn(fields, type, field.number(), is_group);
    const bool comes_as_group = is_group && form == Groups::kAsMessages;
    if (inner_type == nullptr ||
        field.type() != (comes_as_group ? pb::UnknownField::TYPE_GROUP : pb::UnknownField::TYPE_LENGTH_DELIMITED)) {
      result.AddField(field);
      continue;
    }
    std::string inner = comes_as_group ? "" : field.length_delimited();
    if (comes_as_group) field.group().SerializeToString(&inner);
    KRPC_RETURN_IF_ERROR(Regroup(inner, *inner_type, form, depth + 1));
    if (is_group && !comes_as_group) {
      result.AddGroup(field.number())->ParseFromString(inner);
    } else {
      result.AddLengthDelimited(field.number(), inner);
    }
  }
  result.SerializeToString(&bytes);
  return Status::OK();
}

}  // namespace

Status FromJson(const std::string& json, pb::Message& message) {
  const pb::Descriptor& type = *message.GetDescriptor();
  PlainTypes types(*type.file()->pool());
  std::string bytes;
  const auto parsed = pb::util::JsonToBinaryString(&types, UrlOf(type.full_name()), json, &bytes);
  if (!parsed.ok()) return Status::InvalidArgument(std::string(parsed.message()));
  KRPC_RETURN_IF_ERROR(Regroup(bytes, type, Groups::kAsDeclared));
  return message.ParsePartialFromString(bytes) ? Status::OK() : Status::InvalidArgument("it is not a valid message");
}

Result<std::string> ToJson(const pb::Message& message, bool emit_defaults, Layout layout) {
  const pb::Descriptor& type = *message.GetDescriptor();
  std::string bytes = message.SerializePartialAsString();
  KRPC_RETURN_IF_ERROR(Regroup(bytes, type, Groups::kAsMessages));
  PlainTypes types(*type.file()->pool());
  std::string json;
  const auto printed =
      pb::util::BinaryToJsonString(&types, UrlOf(type.full_name()), bytes, &json, PrintOptions(emit_defaults, layout));
  if (!printed.ok()) return Status::NotSupported(std::string(printed.message()));
  return WholeLines(json);
}

#endif

}  // namespace krpc::cli
