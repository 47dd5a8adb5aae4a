#include "call/message_scan.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <map>
#include <string>
#include <type_traits>
#include <utility>

#include "base/utf8.h"

namespace krpc::internal {
namespace {

using google::protobuf::FieldDescriptor;
using WireFormat = google::protobuf::internal::WireFormatLite;

// What protobuf's objects take at most. The tests compare the sums with real allocations.
constexpr size_t kObjectOverhead = 16;  // An arena's note to run a destructor, or malloc's header.
constexpr size_t kStringObjectBytes = sizeof(std::string) + kObjectOverhead;
constexpr size_t kLongestInlineString = 15;
constexpr size_t kArenaBlockBytes = 8192;
constexpr size_t kSmallestArrayBytes = 48;
// An array doubles as it grows, and an arena keeps the arrays that were outgrown.
constexpr size_t kArrayGrowth = 4;
constexpr size_t kUnknownFieldBytes = 16;
constexpr size_t kUnknownGroupBytes = 64;
constexpr size_t kMapEntryBytes = 96;
constexpr size_t kExtensionBytes = 192;

// Above the depth at which protobuf gives up, so that nothing is refused here that it would parse.
constexpr int kDeepestScan = 256;

size_t StringContentBytes(size_t length) { return length <= kLongestInlineString ? 0 : length + 2 * kObjectOverhead; }

// A template, as each branch compiles only with some versions of protobuf.
template <typename Field>
bool MustBeUtf8(const Field& field) {
  if constexpr (requires { field.requires_utf8_validation(); }) {
    return field.requires_utf8_validation();
  } else {
    using File = std::remove_pointer_t<decltype(field.file())>;
    return field.type() == Field::TYPE_STRING && field.file()->syntax() == File::SYNTAX_PROTO3;
  }
}

WireFormat::WireType WireTypeOf(const FieldDescriptor& field) {
  return WireFormat::WireTypeForFieldType(static_cast<WireFormat::FieldType>(field.type()));
}

size_t ElementBytes(const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return 1;
    case FieldDescriptor::CPPTYPE_INT32:
    case FieldDescriptor::CPPTYPE_UINT32:
    case FieldDescriptor::CPPTYPE_FLOAT:
    case FieldDescriptor::CPPTYPE_ENUM:
      return 4;
    default:
      return 8;
  }
}

class MessageScan {
 public:
  enum class Goal { kParsedSize, kHeapBytes, kUtf8 };

  MessageScan(std::string_view bytes, const google::protobuf::Message& root, Goal goal)
      : bytes_(bytes),
        input_(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size())),
        root_(root),
        goal_(goal) {
    input_.SetRecursionLimit(kDeepestScan);
  }

  // False if it stopped early, at damage or at a string that is not UTF-8.
  bool Run() { return Fields(root_.GetDescriptor(), /*end_tag=*/0, /*is_new=*/true); }

  ParsedSize size() const { return {size_.arena + (an_array_grew_again_ ? regrowth_bytes_ : 0), size_.heap}; }
  const FieldDescriptor* not_utf8() const { return not_utf8_; }

 private:
  // Reads to `end_tag`, or to the end of the input if that is 0. `type` is null within an unknown group. Unless
  // `is_new`, the fields may be merged into a message that has some already.
  bool Fields(const google::protobuf::Descriptor* type, uint32_t end_tag, bool is_new) {
    int highest_number = is_new ? 0 : INT_MAX;
    uint32_t previous_tag = 0;
    const FieldDescriptor* field = nullptr;
    while (Offset() < end_) {
      const uint32_t tag = input_.ReadTagNoLastTag();
      const int number = WireFormat::GetTagFieldNumber(tag);
      if (number == 0) return false;
      if (tag == end_tag) return true;
      if (tag != previous_tag) field = BeginField(type, number);
      if (!Value(field, tag, /*is_first=*/number > highest_number)) return false;
      previous_tag = tag;
      highest_number = std::max(highest_number, number);
    }
    return end_tag == 0 && Offset() == end_;
  }

  // Null for an unknown field.
  const FieldDescriptor* BeginField(const google::protobuf::Descriptor* type, int number) {
    if (type == nullptr) return nullptr;
    const FieldDescriptor* field = type->FindFieldByNumber(number);
    if (field == nullptr && type->IsExtensionNumber(number)) {
      size_.arena += kExtensionBytes;
      field = type->file()->pool()->FindExtensionByNumber(type, number);
    }
    if (field != nullptr && field->is_repeated()) size_.arena += kSmallestArrayBytes;
    return field;
  }

  bool Value(const FieldDescriptor* field, uint32_t tag, bool is_first) {
    const WireFormat::WireType wire_type = WireFormat::GetTagWireType(tag);
    if (field != nullptr && wire_type != WireTypeOf(*field)) {
      if (field->is_packable() && wire_type == WireFormat::WIRETYPE_LENGTH_DELIMITED) return Packed(*field, is_first);
      field = nullptr;  // The parser keeps a value of the wrong type as unknown.
    }
    if (field == nullptr) {
      AddUnknownField();
    } else if (field->is_repeated()) {
      size_.arena += kArrayGrowth * ElementBytes(*field);
      if (!is_first && field->is_packable()) an_array_grew_again_ = true;
    }
    switch (wire_type) {
      case WireFormat::WIRETYPE_VARINT:
        return Varint(field);
      case WireFormat::WIRETYPE_FIXED32:
        return input_.Skip(4);
      case WireFormat::WIRETYPE_FIXED64:
        return input_.Skip(8);
      case WireFormat::WIRETYPE_START_GROUP:
        if (field == nullptr) size_.heap += kUnknownGroupBytes;
        return Nested(field, WireFormat::MakeTag(WireFormat::GetTagFieldNumber(tag), WireFormat::WIRETYPE_END_GROUP),
                      is_first);
      case WireFormat::WIRETYPE_LENGTH_DELIMITED:
        return Delimited([&] {
          const bool is_message = field != nullptr && field->type() == FieldDescriptor::TYPE_MESSAGE;
          return is_message ? Nested(field, /*end_tag=*/0, is_first) : String(field);
        });
      default:
        return false;
    }
  }

  // Reads a length, and has `read` take that many bytes as the whole input.
  bool Delimited(const auto& read) {
    int length = 0;
    if (!input_.ReadVarintSizeAsInt(&length) || length > end_ - Offset()) return false;
    const int outer_end = std::exchange(end_, Offset() + length);
    const bool whole = read();
    end_ = outer_end;
    return whole;
  }

  bool Varint(const FieldDescriptor* field) {
    uint64_t value = 0;
    if (!input_.ReadVarint64(&value)) return false;
    // A closed enum keeps a value that it has no name for as an unknown field.
    if (field != nullptr && field->type() == FieldDescriptor::TYPE_ENUM &&
        field->enum_type()->FindValueByNumber(static_cast<int>(value)) == nullptr) {
      AddUnknownField();
    }
    return true;
  }

  bool String(const FieldDescriptor* field) {
    const std::string_view text = Rest();
    if (field == nullptr) {
      size_.heap += kStringObjectBytes + StringContentBytes(text.size());
    } else {
      size_.arena += kStringObjectBytes;
      size_.heap += StringContentBytes(text.size());
      // The parser may copy the default before it assigns to the string, which may then double.
      if (field->has_default_value()) size_.heap += 2 * StringContentBytes(field->default_value_string().size());
      if (goal_ == Goal::kUtf8 && MustBeUtf8(*field) && !IsUtf8(text)) {
        not_utf8_ = field;
        return false;
      }
    }
    return input_.Skip(static_cast<int>(text.size()));
  }

  bool Nested(const FieldDescriptor* field, uint32_t end_tag, bool is_first) {
    const google::protobuf::Descriptor* const type = field != nullptr ? field->message_type() : nullptr;
    if (type != nullptr && goal_ == Goal::kParsedSize) {
      const bool counted_with_map_entry = is_first && field->containing_type()->map_key() != nullptr;
      if (!counted_with_map_entry) size_.arena += ObjectBytes(*type);
    }
    const bool is_new = is_first || field == nullptr || field->is_repeated();
    const bool whole = input_.IncrementRecursionDepth() && Fields(type, end_tag, is_new);
    input_.DecrementRecursionDepth();
    return whole;
  }

  // The size of an array that comes in one run, as all do that a protobuf library wrote, is known more closely.
  bool Packed(const FieldDescriptor& field, bool is_first) {
    if (!is_first) an_array_grew_again_ = true;
    return Delimited([&] {
      const std::string_view run = Rest();
      size_t bytes = run.size();
      size_t allocated = bytes;
      if (WireTypeOf(field) == WireFormat::WIRETYPE_VARINT) {
        const auto ends_a_varint = [](char byte) { return static_cast<uint8_t>(byte) < 0x80; };
        bytes = ElementBytes(field) * static_cast<size_t>(std::count_if(run.begin(), run.end(), ends_a_varint));
        allocated = 2 * std::bit_ceil(bytes + kObjectOverhead);
      }
      size_.arena += allocated;
      regrowth_bytes_ += kArrayGrowth * bytes - std::min(allocated, kArrayGrowth * bytes);
      if (field.type() != FieldDescriptor::TYPE_ENUM) return input_.Skip(static_cast<int>(run.size()));
      while (Offset() < end_) {
        if (!Varint(&field)) return false;
      }
      return Offset() == end_;
    });
  }

  // Protobuf 3.21 keeps them in a vector, which is in memory three times over while it doubles. Later versions keep
  // them in an array on the arena.
  void AddUnknownField() {
    size_.heap += 3 * kUnknownFieldBytes;
    size_.arena += kArrayGrowth * kUnknownFieldBytes;
  }

  size_t ObjectBytes(const google::protobuf::Descriptor& type) {
    if (const auto known = object_bytes_.find(&type); known != object_bytes_.end()) return known->second;
    size_t bytes = kMapEntryBytes;
    if (type.map_key() == nullptr) {
      bytes = root_.GetReflection()->GetMessageFactory()->GetPrototype(&type)->SpaceUsedLong() + kObjectOverhead;
      bytes += std::min(bytes, bytes * bytes / kArenaBlockBytes);  // The end of a block, where another did not fit.
    } else {
      // An entry has a key and a value even if neither was sent, and the parser may make the value twice.
      for (const FieldDescriptor* part : {type.map_key(), type.map_value()}) {
        if (part->cpp_type() == FieldDescriptor::CPPTYPE_STRING) bytes += kStringObjectBytes;
        if (part->message_type() != nullptr) bytes += 2 * ObjectBytes(*part->message_type());
      }
    }
    return object_bytes_[&type] = bytes;
  }

  int Offset() const { return input_.CurrentPosition(); }
  std::string_view Rest() const { return bytes_.substr(Offset(), end_ - Offset()); }

  const std::string_view bytes_;
  google::protobuf::io::CodedInputStream input_;
  int end_ = static_cast<int>(bytes_.size());
  const google::protobuf::Message& root_;
  const Goal goal_;
  std::map<const google::protobuf::Descriptor*, size_t> object_bytes_;

  ParsedSize size_;
  size_t regrowth_bytes_ = 0;  // What the packed arrays take beyond size_ if more is appended to them.
  bool an_array_grew_again_ = false;
  const FieldDescriptor* not_utf8_ = nullptr;
};

}  // namespace

const google::protobuf::Message* Scannable(const google::protobuf::MessageLite& message) {
  return dynamic_cast<const google::protobuf::Message*>(&message);
}

Result<ParsedSize> EstimateParsedSize(std::string_view bytes, const google::protobuf::Message& type) {
  MessageScan scan(bytes, type, MessageScan::Goal::kParsedSize);
  if (!scan.Run()) return Status::Corruption("the bytes are not a " + std::string(type.GetTypeName()));
  return scan.size();
}

size_t EstimateHeapBytes(std::string_view bytes, const google::protobuf::Message& type) {
  MessageScan scan(bytes, type, MessageScan::Goal::kHeapBytes);
  scan.Run();
  return scan.size().heap;
}

Status CheckUtf8(std::string_view bytes, const google::protobuf::Message& type) {
  MessageScan scan(bytes, type, MessageScan::Goal::kUtf8);
  if (scan.Run() || scan.not_utf8() == nullptr) return {};
  return Status::Corruption("the string " + std::string(scan.not_utf8()->full_name()) +
                            " is not valid UTF-8; use the type `bytes` for other data");
}

}  // namespace krpc::internal
