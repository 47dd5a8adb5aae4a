#pragma once

#include <krpc/result.h>

#include <string>
#include <utility>

namespace krpc::exec {

// A private folder that is removed with this. It is locked meanwhile, so that others can tell if its process has died.
class ScratchFolder {
 public:
  static Result<ScratchFolder> Make(const std::string& parent);

  // Removes those of this user that no process holds.
  static void RemoveAbandoned(const std::string& parent);

  ScratchFolder(ScratchFolder&& other) noexcept
      : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~ScratchFolder();

  const std::string& path() const { return path_; }

 private:
  ScratchFolder(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  // Gives NotFound if another holds it or has removed it.
  static Result<ScratchFolder> Claim(std::string path);

  std::string path_;
  int descriptor_;
};

}  // namespace krpc::exec
