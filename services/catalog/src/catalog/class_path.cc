#include <krpc/catalog/class_path.h>

#include <filesystem>

namespace krpc::catalog {

std::string ClassPathBesideProgram() {
  std::error_code ignored;  // Jvm::Start names a path that has no jars.
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return program.parent_path().parent_path() / "lib/krpc/fe/*";
}

}  // namespace krpc::catalog
