// Messages as JSON or in protobuf's text format.
#pragma once

#include <google/protobuf/message.h>
#include <krpc/result.h>

#include <string>

#include "commands.h"
#include "schema.h"

namespace krpc::cli {

// Both take a message of `schema`, which learns the types of the Any fields in it.

// Blank text is an empty message. A failure says where the mistake is, and what name is near.
Status ParseMessageText(std::string text, Format format, Schema& schema, google::protobuf::Message& message);

struct PrintedMessage {
  // Whole lines.
  std::string text;
  // JSON has no form for fields that the schema lacks.
  bool lacks_fields = false;
};

// The text format shows any message.
Result<PrintedMessage> MessageText(const google::protobuf::Message& message, Format format, bool emit_defaults,
                                   Schema& schema, Layout layout = Layout::kIndented);

}  // namespace krpc::cli
