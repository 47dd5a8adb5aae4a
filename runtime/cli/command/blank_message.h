#pragma once

#include <google/protobuf/descriptor.h>
#include <krpc/result.h>

#include <string>

#include "commands.h"
#include "schema.h"

namespace krpc::cli {

// A message of `type` for a user to fill in, which `krpc call` accepts as it is. Each field has its default value, and
// a list or map has one element. It leaves out deprecated fields, all but the first of a oneof, a message within
// itself, and the deepest messages of a very large schema.
Result<std::string> BlankMessageText(const google::protobuf::Descriptor& type, Format format, Schema& schema);

}  // namespace krpc::cli
