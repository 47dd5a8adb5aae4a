#include "schema_files.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <kudu/rpc/rpc_header.pb.h>
#include <kudu/util/pb_util.pb.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "files.h"

namespace krpc::cli {
namespace {

namespace fs = std::filesystem;
using google::protobuf::FileDescriptor;
using google::protobuf::FileDescriptorProto;
using google::protobuf::FileDescriptorSet;

constexpr size_t kMaxSchemaBytes = size_t{256} << 20;

fs::path Normal(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

bool IsFile(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error) && !fs::is_directory(path, error);
}

bool ParseSet(const std::string& bytes, FileDescriptorSet& set) {
  return set.ParseFromString(bytes) && set.file_size() > 0 &&
         std::ranges::all_of(set.file(), &FileDescriptorProto::has_name);
}

std::string WithoutComments(FileDescriptorProto file) {
  file.clear_source_code_info();
  return file.SerializeAsString();
}

}  // namespace

const google::protobuf::DescriptorPool& BuiltInFiles() {
  // Using them makes the linker keep them.
  std::ignore = kudu::rpc::ErrorStatusPB::descriptor();
  std::ignore = google::protobuf::FieldOptions().HasExtension(kudu::REDACT);
  return *google::protobuf::DescriptorPool::generated_pool();
}

SchemaFiles::SchemaFiles(const Target& target) : target_(target) { parser_.RecordErrorsTo(&error_); }

Result<std::vector<const FileDescriptor*>> SchemaFiles::Read() {
  for (const std::string& path : target_.descriptor_sets) KRPC_RETURN_IF_ERROR(AddSet(path).Prepend("--protoset"));
  for (const std::string& path : target_.proto_files) KRPC_RETURN_IF_ERROR(AddNamedFile(path).Prepend("--proto"));
  std::vector<std::string> names;
  names.reserve(compiled_.size() + named_.size());
  for (const auto& [name, file] : compiled_) names.push_back(name);
  for (const NamedFile& file : named_) names.push_back(file.name);

  std::vector<const FileDescriptor*> files;
  for (const std::string& name : names) {
    files.push_back(pool_.FindFileByName(name));
    KRPC_RETURN_IF_ERROR(unreadable_import_);
    if (files.back() == nullptr) return Failure(name);
  }
  return files;
}

Status SchemaFiles::Failure(const std::string& name) const {
  const auto source = sources_.find(name);
  if (FileDescriptorSet set; source != sources_.end() && ParseSet(source->second.text, set)) {
    return Status::InvalidArgument(name + " is a descriptor set; give it with --protoset");
  }
  if (!compiled_.empty() && error_.text().find("already defined in file") != std::string::npos) {
    return Status::InvalidArgument(error_.text() + "; leave out the --proto of a file that a --protoset has");
  }
  if (!error_.text().ends_with("File not found")) return Status::InvalidArgument(error_.text());
  return Status::InvalidArgument(error_.text() + (source != sources_.end()
                                                      ? "; name its root folder with -I"
                                                      : "; make the descriptor set with protoc --include_imports"));
}

Status SchemaFiles::AddSet(const std::string& path) {
  const Result<std::string> bytes = ReadFile(Normal(path), kMaxSchemaBytes);
  KRPC_RETURN_IF_ERROR(bytes.status());
  FileDescriptorSet set;
  if (!ParseSet(*bytes, set)) {
    return Status::InvalidArgument(path + " is not a descriptor set, as protoc -o writes; a .proto file takes --proto");
  }
  for (const FileDescriptorProto& file : set.file()) {
    const auto [known, is_new] = compiled_.emplace(file.name(), file);
    // Two releases of protoc differ in protobuf's own files, and either will do.
    if (!is_new && file.package() != "google.protobuf" && WithoutComments(known->second) != WithoutComments(file)) {
      return Status::InvalidArgument(path + " has a " + file.name() + " that differs from an earlier one of that name");
    }
  }
  return Status::OK();
}

Status SchemaFiles::AddNamedFile(const std::string& typed) {
  fs::path path = Normal(typed);
  for (const std::string& dir : target_.import_dirs) {
    if (!IsFile(path)) path = Normal(fs::path(dir) / typed);
  }
  if (!IsFile(path)) return Status::InvalidArgument("there is no file " + typed);

  fs::path root = path.parent_path();
  std::string wanted = fs::path(typed).lexically_normal();
  for (const std::string& dir : target_.import_dirs) {
    const fs::path inside = path.lexically_relative(Normal(dir));
    if (inside.empty() || *inside.begin() == "..") continue;
    root.clear();
    wanted = inside;
    break;
  }
  const Result<std::string> name = AddSource(path, wanted, root);
  if (name.ok()) named_.push_back({path, *name});
  return name.status();
}

Result<std::string> SchemaFiles::AddSource(const fs::path& path, const std::string& name, const fs::path& root) {
  Result<std::string> text = ReadFile(path, kMaxSchemaBytes);
  KRPC_RETURN_IF_ERROR(text.status());
  for (const auto& [known_name, source] : sources_) {
    if (source.text == *text) return known_name;
  }
  std::string unique = sources_.contains(name) || compiled_.contains(name) ? path.string() : name;
  sources_[unique] = {*std::move(text), root};
  return unique;
}

std::string SchemaFiles::Resolve(const std::string& import, const fs::path& root) {
  if (compiled_.contains(import)) return import;
  std::vector<fs::path> dirs(target_.import_dirs.begin(), target_.import_dirs.end());
  if (!root.empty()) dirs.push_back(root);
  if (target_.import_dirs.empty()) dirs.emplace_back(".");
  for (const NamedFile& file : named_) {
    if (const fs::path& other = sources_.at(file.name).root; !other.empty()) dirs.push_back(other);
  }
  for (size_t i = 0; i < dirs.size(); ++i) {
    if (!IsFile(dirs[i] / import)) continue;
    const Result<std::string> name =
        AddSource(Normal(dirs[i] / import), import, i < target_.import_dirs.size() ? fs::path() : dirs[i]);
    if (name.ok()) return *name;
    unreadable_import_ = name.status();
  }
  for (const NamedFile& file : named_) {
    if (file.path.string().ends_with("/" + import)) return file.name;
  }
  return import;  // It is built in, or missing.
}

bool SchemaFiles::FindFileByName(DatabaseText name, FileDescriptorProto* file) {
  const std::string key(name.data(), name.size());
  if (const auto compiled = compiled_.find(key); compiled != compiled_.end()) {
    *file = compiled->second;
  } else {
    // An `import option` comes here under the name that was written.
    if (!sources_.contains(key)) std::ignore = Resolve(key, {});
    if (!parser_.FindFileByName(name, file)) return false;
  }
  const fs::path root = sources_.contains(key) ? sources_.at(key).root : fs::path();
  for (std::string& import : *file->mutable_dependency()) import = Resolve(import, root);
  return true;
}

google::protobuf::io::ZeroCopyInputStream* SchemaFiles::Open(ProtobufText name) {
  const auto source = sources_.find(std::string(name));
  if (source == sources_.end()) return nullptr;
  const std::string& text = source->second.text;
  return new google::protobuf::io::ArrayInputStream(text.data(), static_cast<int>(text.size()));
}

}  // namespace krpc::cli
