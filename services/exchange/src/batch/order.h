#pragma once

#include <krpc/exchange/schema.h>

#include <compare>
#include <string_view>

namespace krpc::exchange::internal {

// Compares two values as Column::BytesAt gives them. Strings go by their bytes, and NaN is above every other float.
using ValueOrder = std::strong_ordering (*)(std::string_view left, std::string_view right);

// Null for a type that has no order.
ValueOrder OrderOf(const Type& type);

}  // namespace krpc::exchange::internal
