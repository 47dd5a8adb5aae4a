#include "security/sasl.h"

#include <algorithm>

#include "base/text.h"

namespace krpc::internal {

bool IsMechanism(std::string_view name, std::string_view mechanism) { return LowerCase(name) == LowerCase(mechanism); }

Status CheckUserName(std::string_view user) {
  if (user.find_first_not_of(" \t\r\n") == std::string_view::npos)
    return Status::InvalidArgument("the user name is blank");
  if (user.size() > 255) return Status::InvalidArgument("the user name is over 255 bytes");
  if (user.find('\0') != std::string_view::npos) return Status::InvalidArgument("the user name has a NUL byte");
  return {};
}

std::string PlainToken(std::string_view user) { return '\0' + std::string(user) + '\0'; }

Result<std::string> UserOfPlainToken(std::string_view token) {
  if (std::ranges::count(token, '\0') != 2) return Status::InvalidArgument("a PLAIN token must have three parts");
  const std::string_view acting_as = token.substr(0, token.find('\0'));
  const std::string_view user = token.substr(acting_as.size() + 1, token.rfind('\0') - acting_as.size() - 1);
  KRPC_RETURN_IF_ERROR(CheckUserName(user));
  if (!acting_as.empty() && acting_as != user) return Status::InvalidArgument("a user may not act as another");
  return std::string(user);
}

}  // namespace krpc::internal
