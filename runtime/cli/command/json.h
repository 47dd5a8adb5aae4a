// Protobuf's JSON, with extensions and groups in every release. An extension's key is "[its.full.name]".
#pragma once

#include <google/protobuf/message.h>
#include <google/protobuf/struct.pb.h>
#include <krpc/result.h>

#include <string>

#include "commands.h"

namespace krpc::cli {

Status FromJson(const std::string& json, google::protobuf::Message& message);

// Whole lines. FindGaps must not find `message` too deep.
Result<std::string> ToJson(const google::protobuf::Message& message, bool emit_defaults, Layout layout);
// Whole lines, with the keys in alphabetical order. ToJson would give them in another order in each run.
Result<std::string> ToSortedJson(const google::protobuf::Struct& object);

}  // namespace krpc::cli
