#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace krpc::daemon {

// In the order in which they are stopped: none needs an earlier one in order to drain.
enum class Role { kCoordinator, kExecutor, kAdmission, kCatalog };

inline constexpr std::array kRoles = {Role::kCoordinator, Role::kExecutor, Role::kAdmission, Role::kCatalog};

std::string ToString(Role role);

inline bool HasJvm(Role role) { return role == Role::kCoordinator || role == Role::kCatalog; }

// Names a daemon of a local cluster, through all its lives.
struct DaemonName {
  // Reads what ToString gives.
  static std::optional<DaemonName> Parse(std::string_view text);

  // As in "catalog" or "executor-2".
  std::string ToString() const;

  auto operator<=>(const DaemonName&) const = default;

  Role role;
  // From 1 for executors, and 0 for the others.
  int number = 0;
};

}  // namespace krpc::daemon
