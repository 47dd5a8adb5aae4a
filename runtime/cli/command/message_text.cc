#include "message_text.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "near_name.h"
#include "protobuf_versions.h"

namespace krpc::cli {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Value;

std::string NoSuchField(const Descriptor& type, const std::string& name) {
  std::vector<std::string> names;
  names.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) names.emplace_back(type.field(i)->name());
  return std::string(type.full_name()) + " has no field " + internal::Quoted(name) +
         DidYouMeanOrList(name, names, "it has");
}

std::string NoSuchEnumValue(const google::protobuf::EnumDescriptor& type, const std::string& name) {
  std::vector<std::string> names;
  names.reserve(type.value_count());
  for (int i = 0; i < type.value_count(); ++i) names.emplace_back(type.value(i)->name());
  return std::string(type.full_name()) + " has no value " + internal::Quoted(name) +
         DidYouMeanOrList(name, names, "it has");
}

const FieldDescriptor* FieldForKey(const Descriptor& type, const std::string& key) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->name() == key || type.field(i)->json_name() == key) return type.field(i);
  }
  return nullptr;
}

// NOLINTBEGIN(misc-no-recursion): the JSON parser limits the nesting.
std::string UnknownName(const Value& json, const Descriptor& type);

std::string UnknownName(const Value& json, const FieldDescriptor& field) {
  for (const Value& element : json.list_value().values()) {
    if (std::string mistake = UnknownName(element, field); !mistake.empty()) return mistake;
  }
  if (field.is_map()) {
    for (const auto& [key, value] : json.struct_value().fields()) {
      if (std::string mistake = UnknownName(value, *field.message_type()->map_value()); !mistake.empty())
        return mistake;
    }
    return {};
  }
  if (field.message_type() != nullptr) return UnknownName(json, *field.message_type());
  if (field.enum_type() == nullptr || json.kind_case() != Value::kStringValue) return {};
  const std::string& name = json.string_value();
  return field.enum_type()->FindValueByName(name) == nullptr ? NoSuchEnumValue(*field.enum_type(), name) : "";
}

// What is wrong with a name in `json`, or nothing. The parser's own errors differ by release, and name nothing near.
std::string UnknownName(const Value& json, const Descriptor& type) {
  if (type.file()->package() == "google.protobuf") return {};  // These have forms of their own.
  for (const auto& [key, value] : json.struct_value().fields()) {
    const FieldDescriptor* field = FieldForKey(type, key);
    std::string mistake = field != nullptr ? UnknownName(value, *field) : NoSuchField(type, key);
    if (!mistake.empty()) return mistake;
  }
  return {};
}
// NOLINTEND(misc-no-recursion)

Status ParseJson(const std::string& text, Message& message) {
  const auto parsed = google::protobuf::util::JsonStringToMessage(text, &message);
  if (parsed.ok()) return Status::OK();
  Value json;
  if (const auto read = google::protobuf::util::JsonStringToMessage(text, &json); !read.ok()) {
    const bool is_object = text[text.find_first_not_of(" \t\r\n")] == '{';
    return Status::InvalidArgument("it is not JSON" + std::string(is_object ? "" : " (see --format and @FILE)") + ": " +
                                   std::string(read.message()));
  }
  std::string mistake = UnknownName(json, *message.GetDescriptor());
  if (mistake.empty()) mistake = std::string(parsed.message());
  if (mistake.ends_with("TYPE_BYTES")) mistake += "; JSON has bytes in Base64, and --format=text has them as they are";
  return Status::InvalidArgument(mistake.starts_with(": ") ? mistake.substr(2) : mistake);
}

// The text between the next pair of quotes from `position`, which moves past them.
std::string NextQuoted(const std::string& text, size_t& position) {
  const size_t start = text.find('"', position) + 1;
  position = text.find('"', start) + 1;
  return text.substr(start, position - 1 - start);
}

Status ParseTextFormat(const std::string& text, Message& message) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(100);
  if (parser.ParseFromString(text, &message)) return Status::OK();
  const size_t start = error.text().find("Message type \"");
  if (start != std::string::npos && error.text().find("has no field named") != std::string::npos) {
    size_t position = start;
    const std::string type_name = NextQuoted(error.text(), position);
    if (const Descriptor* type = message.GetDescriptor()->file()->pool()->FindMessageTypeByName(type_name)) {
      return Status::InvalidArgument(error.text().substr(0, start) +
                                     NoSuchField(*type, NextQuoted(error.text(), position)));
    }
  }
  return Status::InvalidArgument(error.text());
}

}  // namespace

Status ParseMessageText(std::string text, Format format, Message& message) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return Status::InvalidArgument("it is UTF-16; save it as UTF-8");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find_first_not_of(" \t\r\n") != std::string::npos) {
    KRPC_RETURN_IF_ERROR(format == Format::kJson ? ParseJson(text, message) : ParseTextFormat(text, message));
  }
  if (message.IsInitialized()) return Status::OK();
  return Status::InvalidArgument("it lacks required fields: " + message.InitializationErrorString());
}

Result<std::string> MessageText(const Message& message, Format format, bool emit_defaults) {
  std::string text;
  if (format == Format::kText) {
    google::protobuf::TextFormat::Printer printer;
    printer.SetExpandAny(true);
    if (!printer.PrintToString(message, &text)) return Status::RuntimeError("cannot print the message");
    return text;
  }
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  PrintDefaults(options, emit_defaults);
  const auto printed = google::protobuf::util::MessageToJsonString(message, &text, options);
  if (!printed.ok()) return Status::NotSupported("it has no JSON form: " + std::string(printed.message()));
  return text.ends_with('\n') ? text : text + '\n';
}

}  // namespace krpc::cli
