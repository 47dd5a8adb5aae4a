#pragma once
#include <string_view>
namespace krpc::generator {
inline constexpr std::string_view kObjectMacros = "errno EOF NULL";
inline constexpr std::string_view kFunctionMacros = "assert";
inline constexpr std::string_view kOwnNameMacros = "stdin";
inline constexpr std::string_view kGnuOnlyMacros = "linux unix";
inline constexpr std::string_view kGlobalNames = "time";
}  // namespace krpc::generator
