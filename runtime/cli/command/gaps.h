// What a schema cannot say of a message.
#pragma once

#include <google/protobuf/message.h>

#include <set>
#include <string>
#include <string_view>

namespace krpc::cli {

// Found in a message and in all that its Any fields hold.
struct Gaps {
  // Messages that an Any holds and the schema lacks.
  std::set<std::string> missing_types;
  bool has_unknown_fields = false;
  // Protobuf limits the nesting within one Any, but its printers follow one Any into the next until the stack ends.
  bool is_too_deep = false;
};

Gaps FindGaps(const google::protobuf::Message& message);

// Whether `type` is google.protobuf.Any, with its URL in field 1 and its bytes in field 2.
bool IsAny(const google::protobuf::Descriptor& type);

// "shop.Item", from "type.googleapis.com/shop.Item".
std::string TypeNameOf(std::string_view url);

}  // namespace krpc::cli
