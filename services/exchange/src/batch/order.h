#pragma once

#include <krpc/exchange/batch.h>

#include <compare>
#include <cstdint>
#include <span>
#include <string_view>

namespace krpc::exchange::internal {

// Compares two values as Column::BytesAt gives them. Strings go by their bytes, and NaN is above every other float.
using ValueOrder = std::strong_ordering (*)(std::string_view left, std::string_view right);

// Null for a type that has no order.
ValueOrder OrderOf(const Type& type);

// A rank is a number that is quicker to compare than its value. Of two values, the lesser never has the greater rank.
// For a type with an order.
uint64_t RankOf(const Type& type, std::string_view value);

// Whether values with equal ranks are equal.
bool HasExactRanks(const Type& type);

// For each row from `first_row` on, of a column whose values are of `type`. The rank of a null means nothing.
void RankColumn(const Type& type, const Column& column, size_t first_row, std::span<uint64_t> ranks);

}  // namespace krpc::exchange::internal
