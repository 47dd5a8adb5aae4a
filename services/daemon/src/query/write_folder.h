#pragma once

#include <krpc/status.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "shared/files.h"

namespace krpc::daemon {

// Where a query's table sinks put their files. Unless the catalog has moved it into a table by then, it is removed when
// this is destroyed. If the process dies first, the catalog removes it: StagedWrites.java has the other half.
class WriteFolder {
 public:
  explicit WriteFolder(std::filesystem::path path) : path_(std::move(path)) {}
  WriteFolder(const WriteFolder&) = delete;
  WriteFolder& operator=(const WriteFolder&) = delete;
  ~WriteFolder();

  Status Create(bool is_for_new_table);

 private:
  Status Lock();
  std::filesystem::path Beside(const char* suffix) const { return path_.string() + suffix; }

  const std::filesystem::path path_;
  std::optional<File> lock_;
  bool created_ = false;
};

}  // namespace krpc::daemon
