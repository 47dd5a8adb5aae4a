#include "files/paths.h"

#include <cerrno>
#include <filesystem>

#include "duck/quote.h"
#include "files/words.h"

namespace krpc::exec {

std::string GlobLiteral(std::string_view path) {
  std::string pattern;
  for (const char c : path) pattern += c == '*' || c == '?' || c == '[' ? std::string{'[', c, ']'} : std::string{c};
  return pattern;
}

namespace files {

Result<std::string> PathList(const std::vector<std::string>& paths) {
  std::vector<std::string> patterns;
  for (const std::string& path : paths) {
    // In a pattern, DuckDB takes a backslash for a slash.
    if (patterns.emplace_back(GlobLiteral(path)) == path || path.find('\\') == std::string::npos) continue;
    return FileError(path, "a path that has a backslash and also *, ? or [ is not supported: rename it");
  }
  return QuoteList(patterns);
}

Result<std::string> LocalPath(std::string_view location) {
  std::string_view path = location;
  if (path.starts_with("file:")) path.remove_prefix(path.starts_with("file:///") ? 7 : 5);
  if (!path.starts_with('/') || path.starts_with("//") || path.find('\0') != std::string_view::npos) {
    return Status::InvalidArgument("the location must be an absolute local path, not " + Shown(location));
  }
  return std::filesystem::path(path).lexically_normal().string();
}

Result<std::string> InputFile::Read(size_t count) {
  if (file == nullptr) file.reset(gzopen(path.c_str(), "rbe"));
  if (file == nullptr) return AccessError("read file", path, errno);
  std::string bytes(count, '\0');
  bytes.resize(gzfread(bytes.data(), 1, count, file.get()));
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error == Z_OK) return bytes;
  return error == Z_ERRNO ? AccessError("read file", path, errno)
                          : FileError(path, "it is compressed, and is cut short or damaged");
}

}  // namespace files
}  // namespace krpc::exec
