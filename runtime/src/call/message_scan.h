// Reads a serialized message beside its schema without parsing it, to learn what parsing would do.
#pragma once

#include <krpc/export.h>
#include <krpc/result.h>

#include <cstddef>
#include <string_view>

namespace google::protobuf {
class Message;
class MessageLite;
}  // namespace google::protobuf

namespace krpc::internal {

// Upper estimates of what protobuf allocates to parse a message.
struct ParsedSize {
  size_t total() const { return arena + heap; }

  // Nested messages, arrays and map entries, which go on the message's arena if it has one.
  size_t arena = 0;
  // The contents of strings, and unknown fields. An arena's own count leaves these out.
  size_t heap = 0;
};

// Null for a message of the lite runtime, which has no schema to follow.
KRPC_EXPORT const google::protobuf::Message* Scannable(const google::protobuf::MessageLite& message);

// Corruption if `bytes` are not in protobuf's wire format.
Result<ParsedSize> EstimateParsedSize(std::string_view bytes, const google::protobuf::Message& type);

// ParsedSize::heap alone, which is quicker to find. `bytes` have been parsed.
size_t EstimateHeapBytes(std::string_view bytes, const google::protobuf::Message& type);

// Corruption, naming the field, if a string that must be UTF-8 is not. OK says nothing of other damage.
Status CheckUtf8(std::string_view bytes, const google::protobuf::Message& type);

}  // namespace krpc::internal
