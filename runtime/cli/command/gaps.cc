#include "gaps.h"

#include <google/protobuf/dynamic_message.h>

#include <memory>
#include <vector>

namespace krpc::cli {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int kMaxDepth = 100;

class GapFinder {
 public:
  const Gaps& gaps() const { return gaps_; }

  // NOLINTBEGIN(misc-no-recursion): to kMaxDepth.
  void Visit(const Message& message, int depth) {
    if (depth > kMaxDepth) {
      gaps_.is_too_deep = true;
      return;
    }
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    gaps_.has_unknown_fields |= !reflection.GetUnknownFields(message).empty();
    if (IsAny(*message.GetDescriptor())) return VisitContent(message, depth);
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      if (field->message_type() == nullptr) continue;
      if (!field->is_repeated()) Visit(reflection.GetMessage(message, field), depth + 1);
      const int count = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
      for (int i = 0; i < count; ++i) Visit(reflection.GetRepeatedMessage(message, field, i), depth + 1);
    }
  }

 private:
  void VisitContent(const Message& any, int depth) {
    const auto text_of = [&any](int number) {
      return any.GetReflection()->GetString(any, any.GetDescriptor()->FindFieldByNumber(number));
    };
    const std::string name = TypeNameOf(text_of(1));
    const Descriptor* type = any.GetDescriptor()->file()->pool()->FindMessageTypeByName(name);
    if (type == nullptr) {
      if (!name.empty()) gaps_.missing_types.insert(name);
      return;
    }
    const std::unique_ptr<Message> content(factory_.GetPrototype(type)->New());
    gaps_.has_unknown_fields |= !content->ParsePartialFromString(text_of(2));
    Visit(*content, depth + 1);
  }
  // NOLINTEND(misc-no-recursion)

  google::protobuf::DynamicMessageFactory factory_;
  Gaps gaps_;
};

}  // namespace

Gaps FindGaps(const Message& message) {
  GapFinder finder;
  finder.Visit(message, 0);
  return finder.gaps();
}

bool IsAny(const Descriptor& type) {
  const auto has_text = [&type](int number) {
    const FieldDescriptor* field = type.FindFieldByNumber(number);
    return field != nullptr && field->cpp_type() == FieldDescriptor::CPPTYPE_STRING && !field->is_repeated();
  };
  return type.full_name() == "google.protobuf.Any" && has_text(1) && has_text(2);
}

std::string TypeNameOf(std::string_view url) { return std::string(url.substr(url.rfind('/') + 1)); }

}  // namespace krpc::cli
