#include "run/scratch_folder.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "files/words.h"

namespace krpc::exec {
namespace {

constexpr std::string_view kScratchPrefix = "krpcd-scratch-";
constexpr std::string_view kScratchPattern = "XXXXXX";

}  // namespace

Result<ScratchFolder> ScratchFolder::Make(const std::string& parent) {
  // An executor that is starting may take a new folder for abandoned, in the moment before it is locked.
  constexpr int kAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    std::string path = parent + "/" + std::string(kScratchPrefix) + std::string(kScratchPattern);
    if (mkdtemp(path.data()) == nullptr) return files::AccessError("make a scratch folder in", parent, errno);
    Result<ScratchFolder> folder = Claim(path);
    if (folder.ok()) return folder;
    rmdir(path.c_str());
    if (!folder.status().IsNotFound() || attempt == kAttempts) return folder;
  }
}

Result<ScratchFolder> ScratchFolder::Claim(std::string path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0 && errno != ENOENT) return files::AccessError("make a scratch folder in", path, errno);
  struct stat about = {};
  if (descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0 && lstat(path.c_str(), &about) == 0 &&
      about.st_uid == geteuid()) {
    return ScratchFolder(std::move(path), descriptor);
  }
  if (descriptor >= 0) close(descriptor);
  return Status::NotFound("cannot lock the scratch folder \"" + path + "\"");
}

void ScratchFolder::RemoveAbandoned(const std::string& parent) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(kScratchPrefix) && name.size() == kScratchPrefix.size() + kScratchPattern.size()) {
      const Result<ScratchFolder> removed_if_claimed = Claim(entry->path());
    }
  }
}

ScratchFolder::~ScratchFolder() {
  if (descriptor_ < 0) return;
  std::error_code error;
  std::filesystem::remove_all(path_, error);
  LOG_IF(WARNING, error) << "Cannot remove " << path_ << ": " << error.message();
  close(descriptor_);
}

}  // namespace krpc::exec
