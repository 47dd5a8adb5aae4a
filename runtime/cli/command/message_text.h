// Messages as JSON or in protobuf's text format.
#pragma once

#include <google/protobuf/message.h>
#include <krpc/result.h>

#include <string>

#include "commands.h"

namespace krpc::cli {

// Blank text is an empty message. A failure says where the mistake is, and what name is near.
Status ParseMessageText(std::string text, Format format, google::protobuf::Message& message);

// Whole lines.
Result<std::string> MessageText(const google::protobuf::Message& message, Format format, bool emit_defaults);

}  // namespace krpc::cli
