// What differs among the releases of protobuf that KRPC builds with.
#pragma once

#include <google/protobuf/compiler/importer.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor_database.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/util/json_util.h>

#include <string>
#include <string_view>

#if GOOGLE_PROTOBUF_VERSION >= 4022000
#define KRPC_RECORD_ERROR RecordError
#else
#define KRPC_RECORD_ERROR AddError
#endif

namespace krpc::cli {

#if GOOGLE_PROTOBUF_VERSION >= 4022000
using ProtobufText = absl::string_view;
#else
using ProtobufText = const std::string&;
#endif

// A DescriptorDatabase took its names as strings for longer than the rest did.
template <typename Text>
Text NameArgument(bool (google::protobuf::DescriptorDatabase::*)(Text, google::protobuf::FileDescriptorProto*));
using DatabaseText = decltype(NameArgument(&google::protobuf::DescriptorDatabase::FindFileByName));

inline void PrintDefaults(google::protobuf::util::JsonPrintOptions& options, bool prints) {
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = prints;
#else
  options.always_print_primitive_fields = prints;
#endif
}

// Takes the errors of any of protobuf's parsers, and keeps the first, from which the rest tend to follow.
class FirstError final : public google::protobuf::io::ErrorCollector,
                         public google::protobuf::compiler::MultiFileErrorCollector,
                         public google::protobuf::DescriptorPool::ErrorCollector {
 public:
  const std::string& text() const { return text_; }

 private:
  void KRPC_RECORD_ERROR(int line, int column, ProtobufText message) override {
    Keep(line < 0 ? "" : "line " + std::to_string(line + 1) + ", column " + std::to_string(column + 1), message);
  }
  void KRPC_RECORD_ERROR(ProtobufText file, int line, int column, ProtobufText message) override {
    Keep(std::string(file) + (line < 0 ? "" : ":" + std::to_string(line + 1) + ":" + std::to_string(column + 1)),
         message);
  }
  void KRPC_RECORD_ERROR(ProtobufText file, ProtobufText /*element*/, const google::protobuf::Message* /*descriptor*/,
                         ErrorLocation /*location*/, ProtobufText message) override {
    Keep(std::string(file), message);
  }

  void Keep(const std::string& place, ProtobufText message) {
    if (!text_.empty()) return;
    text_ = place + (place.empty() ? "" : ": ") + std::string(message);
    if (text_.ends_with('.')) text_.pop_back();
  }

  std::string text_;
};

}  // namespace krpc::cli

#undef KRPC_RECORD_ERROR
