#pragma once

#include <google/protobuf/descriptor.h>

#include "diagnostics.h"

namespace krpc::generator {

// Generated code includes NAME.pb.h, whose names are protoc's to choose. This refuses the names, in `file` and its
// imports, for which protoc reports success and writes C++ that does not compile, alone or beside the runtime.
void CheckSchema(const google::protobuf::FileDescriptor& file, Diagnostics& diagnostics);

// Refuses what would abort libprotoc's C++ generator, which the option `pb` runs in this process.
void CheckForMessageGenerator(const google::protobuf::FileDescriptor& file, Diagnostics& diagnostics);

}  // namespace krpc::generator
