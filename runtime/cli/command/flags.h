// The flags that several commands share.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <string>

#include "commands.h"

namespace krpc::cli {

// Takes a number with a unit, as in "1.5s".
void AddDurationFlag(CLI::App& command, const std::string& name, const std::function<void(Duration)>& set,
                     const std::string& help);

void AddSchemaFlags(CLI::App& command, Target& target);
void AddConnectionFlags(CLI::App& command, Target& target);
void AddBalancingFlag(CLI::App& command, Target& target);
CLI::Option* AddFormatFlag(CLI::App& command, Format& format, const std::string& help);
// The method and the request, which are positional, and what goes with them.
void AddCallFlags(CLI::App& command, CallFlags& flags);

}  // namespace krpc::cli
