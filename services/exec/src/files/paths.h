#pragma once

#include <krpc/result.h>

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

// Up to `count` bytes from its start.
Result<std::string> FirstBytes(const std::string& path, size_t count);

}  // namespace files
}  // namespace krpc::exec
