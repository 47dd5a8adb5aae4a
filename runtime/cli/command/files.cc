#include "files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace krpc::cli {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

std::string ErrnoText() { return std::generic_category().message(errno); }

}  // namespace

Status CannotRead(const std::string& name) {
  const std::string cause = ErrnoText();
  return Status::InvalidArgument("cannot read " + name + ": " + cause);
}

Status TooLong(const std::string& subject, size_t max_bytes) {
  return Status::InvalidArgument(subject + " more than " + std::to_string(max_bytes) + " bytes; see --max_frame_bytes");
}

Result<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  const std::unique_ptr<std::FILE, CloseFile> opened(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"));
  std::FILE* const file = path == "-" ? stdin : opened.get();
  if (file == nullptr) return CannotRead(path);
  const std::string name = path == "-" ? "standard input" : path;
  std::string bytes;
  std::array<char, 65536> block;
  while (const size_t size = std::fread(block.data(), 1, block.size(), file)) {
    bytes.append(block.data(), size);
    if (bytes.size() > max_bytes) return TooLong(name + " has", max_bytes);
  }
  if (std::ferror(file) != 0) return CannotRead(name);
  return bytes;
}

Status WriteFile(const std::string& path, std::string_view bytes) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "wb"));
  const bool written = file != nullptr &&
                       (bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file.get()) == 1) &&
                       std::fflush(file.get()) == 0;
  return written ? Status::OK() : Status::IOError("cannot write " + path + ": " + ErrnoText());
}

}  // namespace krpc::cli
