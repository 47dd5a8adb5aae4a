#pragma once

#include <krpc/result.h>
#include <zlib.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::exec {

// The pattern that matches only `path`, as DuckDB takes every path for a pattern. It checks a path both before and
// after matching, so a confined database must be allowed both forms.
std::string GlobLiteral(std::string_view path);

namespace files {

// A list of exactly these files, for a reader of DuckDB's.
Result<std::string> PathList(const std::vector<std::string>& paths);

// From TablePB.location.
Result<std::string> LocalPath(std::string_view location);

// Reads a file, and decompresses it if it is gzip. DuckDB would take one that is cut short for whole.
struct InputFile {
  // The next `count` bytes, or fewer at the end.
  Result<std::string> Read(size_t count);

  std::string path;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file{nullptr, gzclose};
};

}  // namespace files
}  // namespace krpc::exec
