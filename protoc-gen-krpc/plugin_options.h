// The settings given with --krpc_opt.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace krpc::generator {

inline constexpr std::string_view kKnownOptions = "mocks, pb, skip_streaming, kudu_forms, dllexport_decl=MACRO";

struct PluginOptions {
  bool mocks = false;           // Write NAME.mock.h too.
  bool pb = false;              // Write NAME.pb.h/.cc too.
  bool skip_streaming = false;  // Leave streaming methods out.
  bool kudu_forms = false;      // Give a proxy only the forms that take a controller, so that none is overloaded.
  std::string dllexport_decl;   // Stands between `class` and each class's name.
};

// Parses "key[=value],...". On a mistake, returns nothing and sets `error`.
std::optional<PluginOptions> ParsePluginOptions(const std::string& parameter, std::string* error);

}  // namespace krpc::generator
