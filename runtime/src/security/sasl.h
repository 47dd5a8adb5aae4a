// The names of SASL mechanisms, and PLAIN (RFC 4616) with no password: the server takes the name on trust.
#pragma once

#include <krpc/export.h>
#include <krpc/result.h>

#include <string>
#include <string_view>

namespace krpc::internal {

inline constexpr std::string_view kPlainMechanism = "PLAIN";
inline constexpr std::string_view kKerberosMechanism = "GSSAPI";

// Ignores case.
bool IsMechanism(std::string_view name, std::string_view mechanism);

KRPC_EXPORT Status CheckUserName(std::string_view user);
std::string PlainToken(std::string_view user);
Result<std::string> UserOfPlainToken(std::string_view token);

}  // namespace krpc::internal
