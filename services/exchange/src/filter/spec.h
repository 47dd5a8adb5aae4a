#pragma once

#include <krpc/exchange/runtime_filter.h>

#include <string_view>

namespace krpc::exchange::internal {

// Fails for a type whose values are not bytes, such as a list. All strings give one type.
Result<Type> ParseKeyType(std::string_view format);

// Fails unless the spec is within its limits, and gives its key type.
Result<Type> CheckSpec(const FilterSpec& spec);

// Fails unless the same bytes mean the same value in both formats.
Status CheckSameKeyType(std::string_view given, std::string_view expected);

// Fails unless filters of the two specs can be merged.
Status CheckSameSpec(const FilterSpec& given, const FilterSpec& expected);

// The most memory that a filter of this spec takes, give or take its bookkeeping.
size_t GreatestSize(const FilterSpec& spec);

}  // namespace krpc::exchange::internal
