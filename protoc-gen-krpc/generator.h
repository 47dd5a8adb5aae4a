#pragma once

#include <google/protobuf/compiler/code_generator.h>
#include <google/protobuf/compiler/cpp/generator.h>
#include <google/protobuf/stubs/common.h>

#include <cstdint>
#include <string>
#include <vector>

namespace krpc::generator {

// Writes NAME.service.h/.cc and NAME.proxy.h/.cc, and on request NAME.mock.h and NAME.pb.h/.cc. It supports the
// language features that libprotoc's C++ generator supports, as only messages depend on them.
class Generator final : public google::protobuf::compiler::CodeGenerator {
 public:
  bool Generate(const google::protobuf::FileDescriptor* file, const std::string& parameter,
                google::protobuf::compiler::GeneratorContext* context, std::string* error) const override;

  // Reports the mistakes of all files at once.
  bool GenerateAll(const std::vector<const google::protobuf::FileDescriptor*>& files, const std::string& parameter,
                   google::protobuf::compiler::GeneratorContext* context, std::string* error) const override;

  uint64_t GetSupportedFeatures() const override { return messages_.GetSupportedFeatures(); }

#if GOOGLE_PROTOBUF_VERSION >= 5026000
  google::protobuf::Edition GetMinimumEdition() const override { return messages_.GetMinimumEdition(); }
  google::protobuf::Edition GetMaximumEdition() const override { return messages_.GetMaximumEdition(); }
  std::vector<const google::protobuf::FieldDescriptor*> GetFeatureExtensions() const override {
    return messages_.GetFeatureExtensions();
  }
#endif

 private:
  google::protobuf::compiler::cpp::CppGenerator messages_;
};

}  // namespace krpc::generator
