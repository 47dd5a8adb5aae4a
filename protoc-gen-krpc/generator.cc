#include "generator.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <memory>
#include <optional>

#include "diagnostics.h"
#include "emitters.h"
#include "model_builder.h"
#include "plugin_options.h"
#include "schema_check.h"

namespace krpc::generator {
namespace {

using google::protobuf::FileDescriptor;
using google::protobuf::compiler::GeneratorContext;

void WriteFile(GeneratorContext& context, const std::string& name, const std::string& text) {
  const std::unique_ptr<google::protobuf::io::ZeroCopyOutputStream> stream(context.Open(name));
  google::protobuf::io::CodedOutputStream(stream.get()).WriteString(text);
}

}  // namespace

bool Generator::Generate(const FileDescriptor* file, const std::string& parameter, GeneratorContext* context,
                         std::string* error) const {
  return GenerateAll({file}, parameter, context, error);
}

bool Generator::GenerateAll(const std::vector<const FileDescriptor*>& files, const std::string& parameter,
                            GeneratorContext* context, std::string* error) const {
  const std::optional<PluginOptions> options = ParsePluginOptions(parameter, error);
  if (!options) return false;

  Diagnostics diagnostics;
  std::vector<File> models;
  models.reserve(files.size());
  for (const FileDescriptor* file : files) {
    CheckSchema(*file, diagnostics);
    if (options->pb) CheckForMessageGenerator(*file, diagnostics);
    models.push_back(BuildModel(*file, *options, diagnostics));
  }
  if (!diagnostics.empty()) {
    *error = diagnostics.ToString();
    return false;
  }

  for (const File& model : models) {
    WriteFile(*context, model.stem + ".service.h", EmitServiceHeader(model));
    WriteFile(*context, model.stem + ".service.cc", EmitServiceSource(model));
    WriteFile(*context, model.stem + ".proxy.h", EmitProxyHeader(model));
    WriteFile(*context, model.stem + ".proxy.cc", EmitProxySource(model));
    if (options->mocks) WriteFile(*context, model.stem + ".mock.h", EmitMockHeader(model));
  }
  if (!options->pb) return true;
  const std::string cpp_parameter = options->dllexport_decl.empty() ? "" : "dllexport_decl=" + options->dllexport_decl;
  return messages_.GenerateAll(files, cpp_parameter, context, error);
}

}  // namespace krpc::generator
