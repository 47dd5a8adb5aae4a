#include "class_path.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "base/text.h"

namespace krpc::jni::internal {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> Expand(const fs::path& entry) {
  std::error_code error;
  if (entry.filename() != "*" && entry.filename() != "*.jar") {
    return fs::exists(entry, error) ? std::vector{entry.string()} : std::vector<std::string>();
  }
  std::vector<std::string> jars;
  for (fs::directory_iterator file(entry.has_parent_path() ? entry.parent_path() : ".", error), end; file != end;
       file.increment(error)) {
    if (file->path().extension() == ".jar" || file->path().extension() == ".JAR") jars.push_back(file->path());
  }
  std::ranges::sort(jars);
  return jars;
}

size_t LittleEndian(std::string_view bytes) {
  size_t value = 0;
  for (size_t i = bytes.size(); i > 0; --i) value = value << 8 | static_cast<unsigned char>(bytes[i - 1]);
  return value;
}

// The end of a zip file, from the start of its central directory or a little before. Empty if it is not a zip file.
std::string ZipDirectory(const std::string& path) {
  constexpr size_t kEndRecordSize = 22;
  constexpr size_t kLongestEnd = kEndRecordSize + 65535 + 1024;  // With a comment, and the records of Zip64.
  constexpr size_t kLongestDirectory = 256 << 20;
  std::error_code error;
  const size_t file_size = fs::file_size(path, error);
  if (error) return {};
  std::ifstream file(path, std::ios::binary);
  const auto read_last = [&](size_t size) {
    std::string bytes(std::min(size, file_size), '\0');
    file.seekg(static_cast<std::streamoff>(file_size - bytes.size()));
    file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    return bytes;
  };
  const std::string end = read_last(kLongestEnd);
  const size_t record = end.rfind("PK\5\6");
  if (record == std::string::npos || record + kEndRecordSize > end.size()) return {};
  return read_last(std::min(LittleEndian(end.substr(record + 12, 4)), kLongestDirectory) + kLongestEnd);
}

// A shaded copy, whose name only ends the same, does not count.
bool Lists(std::string_view directory, std::string_view file) {
  constexpr size_t kHeaderSize = 46;
  for (size_t at = directory.find(file, kHeaderSize); at != std::string::npos; at = directory.find(file, at + 1)) {
    if (directory.substr(at - kHeaderSize).starts_with("PK\1\2")) return true;
  }
  return false;
}

}  // namespace

Result<std::vector<std::string>> ExpandClassPath(const std::vector<std::string>& required,
                                                 const std::vector<std::string>& optional) {
  std::vector<std::string> class_path;
  for (const std::vector<std::string>* entries : {&required, &optional}) {
    for (const std::string& entry : *entries) {
      const std::vector<std::string> found = Expand(entry);
      if (found.empty() && entries == &required) {
        return Status::NotFound("nothing is at " + krpc::internal::Quoted(entry) + ", which is on the class path");
      }
      class_path.insert(class_path.end(), found.begin(), found.end());
    }
  }
  for (const std::string& entry : class_path) {
    if (entry.find(':') == std::string::npos) continue;
    return Status::InvalidArgument("Java cannot have a colon in a class path entry: " + krpc::internal::Quoted(entry));
  }
  return class_path;
}

Status CheckClassesOfLibhdfs(const std::vector<std::string>& class_path) {
  struct Needed {
    const char* file;
    const char* jar;
  };
  std::vector<Needed> missing = {
      {"org/apache/hadoop/fs/FileSystem.class", "hadoop-client-api (or hadoop-common)"},
      {"org/apache/hadoop/hdfs/ReadStatistics.class", "hadoop-client-api (or hadoop-hdfs-client)"},
      {"org/apache/hadoop/thirdparty/com/google/common/base/Preconditions.class",
       "hadoop-client-runtime (or hadoop-shaded-guava)"},
      {"org/apache/commons/lang3/exception/ExceptionUtils.class", "commons-lang3"},
      {"org/slf4j/Logger.class", "slf4j-api"},
  };
  for (const std::string& entry : class_path) {
    const std::string directory = ZipDirectory(entry);
    std::erase_if(missing, [&](const Needed& needed) {
      std::error_code error;
      return Lists(directory, needed.file) || fs::exists(fs::path(entry) / needed.file, error);
    });
    if (missing.empty()) return Status::OK();
  }
  std::string jars;
  for (const Needed& needed : missing) jars.append(jars.empty() ? "" : ", ").append(needed.jar);
  return Status::NotFound("libhdfs needs jars that are not on the class path: " + jars);
}

}  // namespace krpc::jni::internal
