#include "plugin_options.h"

#include <google/protobuf/compiler/code_generator.h>

#include <utility>
#include <vector>

#include "comments.h"

namespace krpc::generator {
namespace {

// Returns what is wrong with the option, if anything.
std::string Apply(const std::string& key, const std::string& value, PluginOptions& options) {
  for (const auto& [name, flag] : {std::pair("mocks", &options.mocks),
                                   {"pb", &options.pb},
                                   {"skip_streaming", &options.skip_streaming},
                                   {"kudu_forms", &options.kudu_forms}}) {
    if (key != name) continue;
    if (!value.empty()) return "option " + key + " takes no value; write it alone, or leave it out";
    *flag = true;
    return {};
  }
  if (key == "dllexport_decl") {
    if (value.empty() || Printable(value) != value) {
      return "option dllexport_decl needs a macro's name, as in dllexport_decl=MY_EXPORT";
    }
    options.dllexport_decl = value;
    return {};
  }
  return "unknown option \"" + Printable(key) + "\"; the options are " + std::string(kKnownOptions);
}

}  // namespace

std::optional<PluginOptions> ParsePluginOptions(const std::string& parameter, std::string* error) {
  std::vector<std::pair<std::string, std::string>> pairs;
  google::protobuf::compiler::ParseGeneratorParameter(parameter, &pairs);
  PluginOptions options;
  for (const auto& [key, value] : pairs) {
    if (std::string mistake = Apply(key, value, options); !mistake.empty()) {
      *error = std::move(mistake);
      return std::nullopt;
    }
  }
  return options;
}

}  // namespace krpc::generator
