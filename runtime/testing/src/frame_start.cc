#include "frame_start.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <string>

#include "wire/krpc/protocol.h"

namespace krpc::testing::internal {
namespace {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;
using krpc::internal::kLengthBytes;

// See docs/internals/protocol.md. The runtime does not export its wire messages, so fields are read by number.
constexpr size_t kMaxVarintBytes = 10;
constexpr uint64_t kMaxNegotiationFrameBytes = uint64_t{128} << 10;
constexpr uint32_t kMaxHeaderBytes = uint32_t{256} << 10;
constexpr int kRequestCallIdField = 3;
constexpr int kRequestMethodField = 6;
constexpr int kReplyCallIdField = 1;
constexpr int kStreamingField = 1010;
constexpr int kStreamFlagsField = 1011;
constexpr int kServiceNameField = 1;
constexpr int kMethodNameField = 2;

const UnknownField* FindField(const UnknownFieldSet& fields, int number, UnknownField::Type type) {
  for (int i = fields.field_count() - 1; i >= 0; --i) {
    if (fields.field(i).number() == number && fields.field(i).type() == type) return &fields.field(i);
  }
  return nullptr;
}

std::string BytesField(const UnknownFieldSet& fields, int number) {
  const UnknownField* field = FindField(fields, number, UnknownField::TYPE_LENGTH_DELIMITED);
  return field == nullptr ? std::string() : std::string(field->length_delimited());
}

std::optional<Method> MethodOf(const UnknownFieldSet& request_header) {
  const std::string encoded = BytesField(request_header, kRequestMethodField);
  UnknownFieldSet names;
  if (encoded.empty() || !names.ParseFromString(encoded)) return std::nullopt;
  return Method{BytesField(names, kServiceNameField), BytesField(names, kMethodNameField)};
}

FrameStart ReadHeader(std::string_view header, Target target, uint64_t frame_bytes) {
  const bool is_request = target == Target::kRequests;
  UnknownFieldSet fields;
  if (!fields.ParseFromArray(header.data(), static_cast<int>(header.size()))) return {FrameStart::Kind::kUnreadable};
  const UnknownField* call_id =
      FindField(fields, is_request ? kRequestCallIdField : kReplyCallIdField, UnknownField::TYPE_VARINT);
  if (call_id == nullptr) return {FrameStart::Kind::kUnreadable};
  return {FrameStart::Kind::kFrame,
          frame_bytes,
          static_cast<int32_t>(call_id->varint()),
          is_request ? MethodOf(fields) : std::nullopt,
          FindField(fields, kStreamingField, UnknownField::TYPE_VARINT) != nullptr,
          FindField(fields, kStreamFlagsField, UnknownField::TYPE_VARINT) != nullptr};
}

}  // namespace

FrameStart ReadFrameStart(std::string_view bytes, Target target, bool negotiating) {
  if (bytes.size() < kLengthBytes) return {FrameStart::Kind::kIncomplete};
  uint64_t length = 0;
  for (const char byte : bytes.substr(0, kLengthBytes)) length = length << 8 | static_cast<uint8_t>(byte);
  if (negotiating && length > kMaxNegotiationFrameBytes) return {FrameStart::Kind::kUnreadable};

  const std::string_view rest = bytes.substr(kLengthBytes, length);
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(rest.data()),
                                               static_cast<int>(rest.size()));
  uint32_t header_bytes = 0;
  if (!input.ReadVarint32(&header_bytes)) {
    const bool may_go_on = rest.size() < std::min<uint64_t>(length, kMaxVarintBytes);
    return {may_go_on ? FrameStart::Kind::kIncomplete : FrameStart::Kind::kUnreadable};
  }
  const auto header_at = static_cast<size_t>(input.CurrentPosition());
  if (header_bytes > kMaxHeaderBytes || header_at + header_bytes > length) return {FrameStart::Kind::kUnreadable};
  if (header_at + header_bytes > rest.size()) return {FrameStart::Kind::kIncomplete};
  return ReadHeader(rest.substr(header_at, header_bytes), target, kLengthBytes + length);
}

}  // namespace krpc::testing::internal
