// One function for each kind of generated file. They only print: all decisions are in the model.
#pragma once

#include <string>

#include "model.h"

namespace krpc::generator {

std::string EmitServiceHeader(const File& file);
std::string EmitServiceSource(const File& file);
std::string EmitProxyHeader(const File& file);
std::string EmitProxySource(const File& file);
std::string EmitMockHeader(const File& file);

}  // namespace krpc::generator
