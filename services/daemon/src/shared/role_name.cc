#include "shared/role_name.h"

#include <charconv>

namespace krpc::daemon {

std::string ToString(Role role) {
  constexpr std::array kNames = {"coordinator", "executor", "admission", "catalog"};
  return kNames[static_cast<size_t>(role)];
}

std::optional<DaemonName> DaemonName::Parse(std::string_view text) {
  int number = 0;
  if (const size_t dash = text.find('-'); dash != std::string_view::npos) {
    std::from_chars(text.data() + dash + 1, text.data() + text.size(), number);
  }
  for (const Role role : kRoles) {
    if (const DaemonName name = {role, number}; name.ToString() == text) return name;
  }
  return std::nullopt;
}

std::string DaemonName::ToString() const {
  return number > 0 ? daemon::ToString(role) + "-" + std::to_string(number) : daemon::ToString(role);
}

}  // namespace krpc::daemon
