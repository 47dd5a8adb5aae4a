#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/unknown_field_set.h>
#include <krpc/redact.h>

#include <vector>

namespace krpc {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int kKuduRedactOption = 50001;
constexpr int kDebugRedactOption = 16;

// By number, because the program may have linked any copy of the option's file, or none.
bool IsSecret(const FieldDescriptor& field) {
  if (field.full_name() == "google.protobuf.Any.value") return true;
  google::protobuf::UnknownFieldSet options;
  if (!options.ParseFromString(field.options().SerializeAsString())) return true;
  for (int i = 0; i < options.field_count(); ++i) {
    const google::protobuf::UnknownField& option = options.field(i);
    const bool is_redact = option.number() == kKuduRedactOption || option.number() == kDebugRedactOption;
    if (is_redact && option.type() == google::protobuf::UnknownField::TYPE_VARINT && option.varint() != 0) return true;
  }
  return false;
}

std::string ValueText(const Message& message, const FieldDescriptor& field, int index) {
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    const auto& reflection = *message.GetReflection();
    const std::string nested = RedactedText(index < 0 ? reflection.GetMessage(message, &field)
                                                      : reflection.GetRepeatedMessage(message, &field, index));
    return nested.empty() ? " { }" : " { " + nested + " }";
  }
  std::string value;
  google::protobuf::TextFormat::PrintFieldValueToString(message, &field, index, &value);
  return ": " + value;
}

}  // namespace

std::string RedactedText(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  std::string text;
  for (const FieldDescriptor* field : fields) {
    const std::string name(field->is_extension() ? "[" + std::string(field->full_name()) + "]" : field->name());
    const auto add = [&](const std::string& value) { text.append(text.empty() ? "" : " ").append(name).append(value); };
    if (IsSecret(*field)) {
      add(": <redacted>");
    } else if (!field->is_repeated()) {
      add(ValueText(message, *field, -1));
    } else {
      for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) add(ValueText(message, *field, i));
    }
  }
  return text;
}

}  // namespace krpc
