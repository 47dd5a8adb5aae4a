#include "shared/files.h"

#include <fcntl.h>
#include <google/protobuf/text_format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "base/text.h"

namespace krpc::daemon {

Result<File> File::Open(const std::filesystem::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0) return FileError("open", path, errno);
  return File(descriptor);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

Status FileError(std::string_view verb, const std::filesystem::path& path, int error_number) {
  return {error_number == ENOENT ? StatusCode::kNotFound : StatusCode::kIOError,
          "cannot " + std::string(verb) + " " + internal::Quoted(path.string()) + ": " +
              std::system_category().message(error_number)};
}

Result<std::string> ReadFile(const std::filesystem::path& path, size_t offset) {
  constexpr off_t kMostBytes = 8 << 20;
  const Result<File> file = File::Open(path, O_RDONLY | O_NONBLOCK);
  KRPC_RETURN_IF_ERROR(file.status());
  const off_t end = lseek(file->descriptor(), 0, SEEK_END);
  if (end < 0) return FileError("read", path, errno);
  const off_t start = std::clamp(static_cast<off_t>(offset), end - kMostBytes, end);
  std::string text(end - start, '\0');
  const ssize_t size = pread(file->descriptor(), text.data(), text.size(), start);
  if (size < 0) return FileError("read", path, errno);
  text.resize(size);
  return text;
}

Status ReplaceFile(const std::filesystem::path& path, std::string_view text) {
  const std::string draft = path.string() + ".new";
  const Result<File> file = File::Open(draft, O_WRONLY | O_CREAT | O_TRUNC);
  KRPC_RETURN_IF_ERROR(file.status());
  while (!text.empty()) {
    const ssize_t written = write(file->descriptor(), text.data(), text.size());
    if (written < 0) return FileError("write", draft, errno);
    text.remove_prefix(written);
  }
  if (fsync(file->descriptor()) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    return FileError("write", path, errno);
  }
  return Status::OK();
}

Status ReadMessage(const std::filesystem::path& path, google::protobuf::Message* message) {
  const Result<std::string> text = ReadFile(path);
  KRPC_RETURN_IF_ERROR(text.status());
  if (google::protobuf::TextFormat::ParseFromString(*text, message)) return Status::OK();
  return Status::Corruption(internal::Quoted(path.string()) + " is damaged");
}

Status WriteMessage(const std::filesystem::path& path, const google::protobuf::Message& message) {
  std::string text;
  std::ignore = google::protobuf::TextFormat::PrintToString(message, &text);  // Only a stream can fail.
  return ReplaceFile(path, text);
}

}  // namespace krpc::daemon
