#include "blank_message.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "message_text.h"

namespace krpc::cli {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::TextFormat;

// A few types that each hold several of the next would otherwise give millions of messages.
constexpr size_t kMostOptionalMessages = 200;
constexpr size_t kMostBlankMessages = 2000;
constexpr size_t kDeepestBlankMessage = 20;

// For a list: of its only element.
std::string ValueText(const Message& message, const FieldDescriptor& field) {
  std::string text;
  TextFormat::PrintFieldValueToString(message, &field, field.is_repeated() ? 0 : -1, &text);
  return text;
}

std::string DefaultText(const Message& message, const FieldDescriptor& field) {
  if (!field.is_repeated()) return ValueText(message, field);
  if (field.enum_type() != nullptr) return std::string(field.enum_type()->value(0)->name());
  return field.cpp_type() == FieldDescriptor::CPPTYPE_STRING ? "\"\"" : "0";
}

// Goes level by level, so that what a limit leaves out is the deepest.
Status FillWithDefaults(Message& root) {
  std::deque<std::pair<Message*, std::vector<const Descriptor*>>> waiting = {{&root, {root.GetDescriptor()}}};
  for (size_t messages = 1; !waiting.empty(); waiting.pop_front()) {
    const auto& [message, path] = waiting.front();
    const Descriptor& type = *message->GetDescriptor();
    const google::protobuf::Reflection& fields = *message->GetReflection();
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor* field = type.field(i);
      const bool is_needed = field->is_required() || type.options().map_entry();
      if (field->options().deprecated() && !is_needed) continue;
      if (const auto* oneof = field->real_containing_oneof(); oneof && fields.HasOneof(*message, oneof)) continue;
      const Descriptor* inner = field->message_type();
      if (inner == nullptr) {
        if (TextFormat::ParseFieldValueFromString(DefaultText(*message, *field), field, message)) continue;
        return Status::RuntimeError("cannot give " + std::string(field->full_name()) + " a value");
      }
      const Descriptor* held = field->is_map() ? inner->map_value()->message_type() : inner;
      if (std::ranges::count(path, held) > 0 || path.size() >= kDeepestBlankMessage) continue;
      if (messages >= (is_needed ? kMostBlankMessages : kMostOptionalMessages)) continue;
      ++messages;
      Message* added = field->is_repeated() ? fields.AddMessage(message, field) : fields.MutableMessage(message, field);
      waiting.emplace_back(added, path).second.push_back(inner);
    }
  }
  return Status::OK();
}

// Protobuf's printer of the text format would leave out each proto3 field that has its default value.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than kDeepestBlankMessage.
void PrintEveryField(const Message& message, const std::string& indent, std::string& text) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    const bool is_set = field->is_repeated()    ? fields.FieldSize(message, field) > 0
                        : field->has_presence() ? fields.HasField(message, field)
                                                : !field->options().deprecated();
    if (!is_set) continue;
    text += indent;
    text += field->type() == FieldDescriptor::TYPE_GROUP ? field->message_type()->name() : field->name();
    if (field->message_type() == nullptr) {
      text += ": " + ValueText(message, *field) + '\n';
      continue;
    }
    text += " {\n";
    PrintEveryField(
        field->is_repeated() ? fields.GetRepeatedMessage(message, field, 0) : fields.GetMessage(message, field),
        indent + "  ", text);
    text += indent + "}\n";
  }
}

}  // namespace

Result<std::string> BlankMessageText(const Descriptor& type, Format format, Schema& schema) {
  google::protobuf::DynamicMessageFactory factory;
  const std::unique_ptr<Message> message(factory.GetPrototype(&type)->New());
  KRPC_RETURN_IF_ERROR(FillWithDefaults(*message));
  if (format == Format::kText) {
    std::string text;
    PrintEveryField(*message, "", text);
    return text;
  }
  const Result<PrintedMessage> json = MessageText(*message, format, /*emit_defaults=*/true, schema);
  if (!json.ok()) return json.status();
  return json->text;
}

}  // namespace krpc::cli
