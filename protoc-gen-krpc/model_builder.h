#pragma once

#include <google/protobuf/descriptor.h>

#include "diagnostics.h"
#include "model.h"
#include "plugin_options.h"

namespace krpc::generator {

// Chooses every name and reads every option. The model may be used only if `diagnostics` stays empty.
File BuildModel(const google::protobuf::FileDescriptor& file, const PluginOptions& options, Diagnostics& diagnostics);

}  // namespace krpc::generator
