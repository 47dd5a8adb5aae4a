#include "security/unix_user.h"

#include <pwd.h>

#include <array>

namespace krpc::internal {

std::string NameOfUnixUser(uid_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(uid, &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

}  // namespace krpc::internal
