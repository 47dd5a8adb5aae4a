// Protobuf's JSON, with extensions and groups in every release. An extension's key is "[its.full.name]".
#pragma once

#include <google/protobuf/message.h>
#include <krpc/result.h>

#include <string>

#include "commands.h"

namespace krpc::cli {

Status FromJson(const std::string& json, google::protobuf::Message& message);

// Whole lines. FindGaps must not find `message` too deep.
Result<std::string> ToJson(const google::protobuf::Message& message, bool emit_defaults,
                           Layout layout = Layout::kIndented);

}  // namespace krpc::cli
