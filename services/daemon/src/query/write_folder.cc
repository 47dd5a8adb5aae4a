#include "query/write_folder.h"

#include <glog/logging.h>

#include <cerrno>
#include <system_error>

#include "shared/files.h"

namespace krpc::daemon {

Status WriteFolder::Create() {
  // Not the levels above, which would bring back the folder of a table that has been dropped.
  std::error_code error;
  std::filesystem::create_directory(path_.parent_path(), error);
  if (!error) created_ = std::filesystem::create_directory(path_, error);
  return created_ ? Status::OK() : FileError("create", path_, error ? error.value() : EEXIST);
}

WriteFolder::~WriteFolder() {
  if (!created_) return;
  // A commit whose reply was lost may yet come. It must find all the files or no folder.
  const std::filesystem::path doomed = path_.string() + "-failed";
  std::error_code error;
  std::filesystem::rename(path_, doomed, error);
  if (!error) std::filesystem::remove_all(doomed, error);
  if (error && error != std::errc::no_such_file_or_directory) {
    LOG(WARNING) << FileError("remove", path_, error.value()).message();
  }
}

}  // namespace krpc::daemon
