// Small files that several processes share.
#pragma once

#include <google/protobuf/message.h>
#include <krpc/result.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace krpc::daemon {

// Closes a descriptor, and so releases its locks.
class File {
 public:
  // The descriptor is closed on exec. A file that is missing gives NotFound.
  static Result<File> Open(const std::filesystem::path& path, int flags);

  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }

  // Leaves the descriptor for the end of the process to close.
  int KeepOpen() { return std::exchange(descriptor_, -1); }

 private:
  explicit File(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

// As in `cannot open "path": Permission denied`.
Status FileError(std::string_view verb, const std::filesystem::path& path, int error_number);

// Gives at most the last 8 MiB of what follows `offset`.
Result<std::string> ReadFile(const std::filesystem::path& path, size_t offset = 0);

// Readers see the old text or the new. It writes "PATH.new" on the way, so a file must have one writer at a time.
Status ReplaceFile(const std::filesystem::path& path, std::string_view text);

// The same for a message in text format.
Status ReadMessage(const std::filesystem::path& path, google::protobuf::Message* message);
Status WriteMessage(const std::filesystem::path& path, const google::protobuf::Message& message);

}  // namespace krpc::daemon
