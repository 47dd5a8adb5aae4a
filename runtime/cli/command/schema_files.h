#pragma once

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>
#include <krpc/result.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "commands.h"
#include "protobuf_versions.h"

namespace krpc::cli {

// Protobuf's own files and Kudu's options.
const google::protobuf::DescriptorPool& BuiltInFiles();

// The files of --proto and --protoset, and those that they import.
//
// Protobuf tells files apart by their names, but a user may reach one file by two names, or two files by one. So here a
// file is known by its text, and gets one name, which replaces whatever its importers wrote.
class SchemaFiles final : private google::protobuf::DescriptorDatabase, private google::protobuf::compiler::SourceTree {
 public:
  // `target` must outlive this.
  explicit SchemaFiles(const Target& target);

  // The files that the user named, which live as long as this.
  Result<std::vector<const google::protobuf::FileDescriptor*>> Read();

 private:
  struct Source {
    std::string text;
    // Where its imports are looked for after the -I folders. Empty if it is in one of those.
    std::filesystem::path root;
  };
  struct NamedFile {
    std::filesystem::path path;
    std::string name;
  };

  Status AddSet(const std::string& path);
  Status AddNamedFile(const std::string& typed);
  // Gives the file's name, which is `name` unless that is taken or the file has one already.
  Result<std::string> AddSource(const std::filesystem::path& path, const std::string& name,
                                const std::filesystem::path& root);
  // The name of the file that `import` means in a file with that root.
  std::string Resolve(const std::string& import, const std::filesystem::path& root);
  Status Failure(const std::string& name) const;

  bool FindFileByName(DatabaseText name, google::protobuf::FileDescriptorProto* file) override;
  bool FindFileContainingSymbol(DatabaseText /*name*/, google::protobuf::FileDescriptorProto* /*file*/) override {
    return false;
  }
  bool FindFileContainingExtension(DatabaseText /*type*/, int /*number*/,
                                   google::protobuf::FileDescriptorProto* /*file*/) override {
    return false;
  }
  google::protobuf::io::ZeroCopyInputStream* Open(ProtobufText name) override;

  const Target& target_;
  std::map<std::string, google::protobuf::FileDescriptorProto> compiled_;
  std::map<std::string, Source> sources_;
  std::vector<NamedFile> named_;
  Status unreadable_import_;

  FirstError error_;
  google::protobuf::DescriptorPoolDatabase built_in_{BuiltInFiles()};
  google::protobuf::compiler::SourceTreeDescriptorDatabase parser_{this, &built_in_};
  google::protobuf::DescriptorPool pool_{this, parser_.GetValidationErrorCollector()};
};

}  // namespace krpc::cli
