#include "files/paths.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "duck/quote.h"
#include "files/words.h"

namespace krpc::exec {

std::string GlobLiteral(std::string_view path) {
  std::string pattern;
  for (const char character : path) {
    if (character == '*' || character == '?' || character == '[') {
      pattern += {'[', character, ']'};
    } else {
      pattern += character;
    }
  }
  return pattern;
}

namespace files {

Result<std::string> PathList(const std::vector<std::string>& paths) {
  std::vector<std::string> patterns;
  for (const std::string& path : paths) {
    // In a pattern, DuckDB takes a backslash for a slash.
    if (patterns.emplace_back(GlobLiteral(path)) != path && path.find('\\') != std::string::npos) {
      return FileError(path, "a path that has a backslash and also *, ? or [ is not supported: rename it");
    }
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

Result<std::vector<std::string>> ListFiles(const std::string& path, const std::stop_token& stop) {
  namespace fs = std::filesystem;
  // As in TableFiles.java.
  constexpr size_t kMaxEntries = 100'000;
  constexpr int kMaxDepth = 16;

  std::error_code error;
  if (fs::is_regular_file(path, error)) return std::vector<std::string>{path};
  std::vector<std::string> paths;
  size_t entries = 0;
  fs::recursive_directory_iterator entry(path, fs::directory_options::follow_directory_symlink, error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (stop.stop_requested()) return Status::Aborted("cancelled");
    const std::string name = entry->path().filename();
    if (name.starts_with('_') || name.starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (++entries > kMaxEntries || entry.depth() >= kMaxDepth) {
      return Status::InvalidArgument(Shown(path) + " has over " + std::to_string(kMaxEntries) +
                                     " files and folders, or over " + std::to_string(kMaxDepth) + " levels");
    } else if (entry->is_regular_file(error)) {
      paths.push_back(entry->path());
    } else if (!entry->is_directory(error)) {
      return FileError(entry->path().string(), "it is a broken link, or not a plain file");
    }
  }
  if (error) return Status::IOError("cannot list " + Shown(path) + ": " + error.message());
  std::sort(paths.begin(), paths.end());
  return paths;
}

Result<std::string> FirstBytes(const std::string& path, size_t count) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes(count, '\0');
  if (!file || file.read(bytes.data(), count).bad()) return ReadError(path, errno);
  bytes.resize(file.gcount());
  return bytes;
}

}  // namespace files
}  // namespace krpc::exec
