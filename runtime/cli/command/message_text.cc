#include "message_text.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <vector>

#include "base/text.h"
#include "base/utf8.h"
#include "gaps.h"
#include "json.h"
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
  if (key.starts_with('[') && key.ends_with(']')) {
    const FieldDescriptor* extension = type.file()->pool()->FindExtensionByName(key.substr(1, key.size() - 2));
    return extension != nullptr && extension->containing_type() == &type ? extension : nullptr;
  }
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
  KRPC_RETURN_IF_ERROR(internal::CheckJsonEscapes(text).Prepend("it is not JSON"));
  const Status parsed = FromJson(text, message);
  if (parsed.ok()) return Status::OK();
  Value json;
  if (const auto read = google::protobuf::util::JsonStringToMessage(text, &json); !read.ok()) {
    const bool is_object = text[text.find_first_not_of(" \t\r\n")] == '{';
    return Status::InvalidArgument("it is not JSON" + std::string(is_object ? "" : " (see --format and @FILE)") + ": " +
                                   std::string(read.message()));
  }
  std::string mistake = UnknownName(json, *message.GetDescriptor());
  if (mistake.empty()) mistake = parsed.message();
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

// The types that `text` gives its Any fields, as `"@type": "host/name"` or `[host/name]`. It is not parsed yet, so a
// string that looks the same adds a name that nothing uses.
std::set<std::string> TypesNamedIn(const std::string& text, Format format) {
  constexpr std::string_view kKey = "\"@type\"";
  std::set<std::string> names;
  const std::string_view mark = format == Format::kJson ? kKey : "[";
  const char* before_url = format == Format::kJson ? " \t\r\n:\"" : " \t\r\n";
  for (size_t found = text.find(mark); found != std::string::npos; found = text.find(mark, found + 1)) {
    const size_t start = text.find_first_not_of(before_url, found + mark.size());
    const size_t end = text.find_first_of("\"[]", start);
    if (end == std::string::npos) break;
    const std::string_view url = std::string_view(text).substr(start, end - start);
    const std::string name = TypeNameOf(url.substr(0, url.find_last_not_of(" \t\r\n") + 1));
    const auto is_in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
    if (url.find('/') != std::string_view::npos && std::ranges::all_of(name, is_in_name)) names.insert(name);
  }
  return names;
}

// One Any may hold another, which shows only once the type of the first is known.
Result<Gaps> GapsAfterLearning(const Message& message, Schema& schema) {
  std::set<std::string> tried;
  Gaps gaps = FindGaps(message);
  while (!gaps.is_too_deep && gaps.missing_types != tried) {
    tried = gaps.missing_types;
    KRPC_RETURN_IF_ERROR(schema.LearnTypes(tried));
    gaps = FindGaps(message);
  }
  return gaps;
}

}  // namespace

Status ParseMessageText(std::string text, Format format, Schema& schema, Message& message) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return Status::InvalidArgument("it is UTF-16; save it as UTF-8");
  }
  if (text.starts_with(internal::kByteOrderMark)) text.erase(0, internal::kByteOrderMark.size());
  text.erase(text.find_last_not_of(" \t\r\n") + 1);  // Protobuf's newer parser refuses a space after a bare number.
  if (!text.empty()) {
    const std::set<std::string> types = TypesNamedIn(text, format);
    KRPC_RETURN_IF_ERROR(schema.LearnTypes(types));
    Status parsed = format == Format::kJson ? ParseJson(text, message) : ParseTextFormat(text, message);
    for (const std::string& type : types) {
      const bool is_blamed = !type.empty() && parsed.message().find(type) != std::string::npos;
      if (is_blamed && schema.pool().FindMessageTypeByName(type) == nullptr) return schema.NoSuchType(type);
    }
    KRPC_RETURN_IF_ERROR(parsed);
  }
  if (message.IsInitialized()) return Status::OK();
  return Status::InvalidArgument("it lacks required fields: " + message.InitializationErrorString());
}

Result<PrintedMessage> MessageText(const Message& message, Format format, bool emit_defaults, Schema& schema,
                                   Layout layout) {
  const Result<Gaps> gaps = GapsAfterLearning(message, schema);
  if (format == Format::kText) {
    google::protobuf::TextFormat::Printer printer;
    printer.SetExpandAny(gaps.ok() && !gaps->is_too_deep);
    printer.SetSingleLineMode(layout == Layout::kOneLine);
    PrintedMessage printed;
    if (!printer.PrintToString(message, &printed.text)) return Status::RuntimeError("cannot print the message");
    if (layout == Layout::kOneLine)
      printed.text = printed.text.substr(0, printed.text.find_last_not_of(' ') + 1) + '\n';
    return printed;
  }
  KRPC_RETURN_IF_ERROR(gaps.status().Prepend("the type of an Any in it is not known"));
  const auto no_form = [](const std::string& cause) { return Status::NotSupported("it has no JSON form: " + cause); };
  if (gaps->is_too_deep) return no_form("it is nested too deeply");
  if (!gaps->missing_types.empty()) return no_form(schema.NoSuchType(*gaps->missing_types.begin()).message());
  const Result<std::string> json = ToJson(message, emit_defaults, layout);
  if (!json.ok()) return no_form(json.status().message());
  return PrintedMessage{*json, gaps->has_unknown_fields};
}

}  // namespace krpc::cli
