#pragma once

#include <krpc/status.h>

#include <filesystem>
#include <utility>

namespace krpc::daemon {

// Where a query's table sinks put their files. Unless the catalog has moved it into a table by then, it is removed when
// this is destroyed.
class WriteFolder {
 public:
  explicit WriteFolder(std::filesystem::path path) : path_(std::move(path)) {}
  WriteFolder(const WriteFolder&) = delete;
  WriteFolder& operator=(const WriteFolder&) = delete;
  ~WriteFolder();

  Status Create();

 private:
  const std::filesystem::path path_;
  bool created_ = false;
};

}  // namespace krpc::daemon
