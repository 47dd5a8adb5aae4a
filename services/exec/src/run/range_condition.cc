#include "run/range_condition.h"

#include <cstdint>
#include <cstring>
#include <string_view>

#include "duck/quote.h"
#include "schedule/types.h"

namespace krpc::exec {
namespace {

__extension__ using Int128 = __int128;

// From little-endian bytes, at most 16.
Int128 ToInteger(std::string_view bytes) {
  Int128 value = (bytes.back() & 0x80) != 0 ? -1 : 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

std::string NumberText(Int128 value, size_t scale = 0) {
  std::string text;
  for (Int128 rest = value; rest != 0 || text.size() <= scale; rest /= 10) {
    text.insert(text.begin(), static_cast<char>('0' + (value < 0 ? -(rest % 10) : rest % 10)));
  }
  if (scale > 0) text.insert(text.size() - scale, ".");
  return (value < 0 ? "-" : "") + text;
}

std::optional<std::string> Literal(const catalog::ColumnTypePB& type, std::string_view bytes) {
  using Type = catalog::ColumnTypePB;
  // Well inside DuckDB's ranges, whose ends stand for infinity.
  constexpr Int128 kMostDays = 1'000'000'000;
  constexpr Int128 kMostMicroseconds = Int128{1} << 62;
  if (type.kind() == Type::STRING || type.kind() == Type::VARCHAR) return QuoteLiteral(bytes);
  const Int128 value = ToInteger(bytes);
  const auto is_within = [value](Int128 most) { return -most <= value && value <= most; };
  switch (type.kind()) {
    case Type::TINYINT:
    case Type::SMALLINT:
    case Type::INT:
    case Type::BIGINT:
    case Type::DECIMAL:
      return "CAST('" + NumberText(value, type.kind() == Type::DECIMAL ? type.scale() : 0) + "' AS " + SqlType(type) +
             ")";
    case Type::DATE:
      if (!is_within(kMostDays)) return std::nullopt;
      return "(DATE '1970-01-01' + " + NumberText(value) + ")";
    case Type::TIMESTAMP:
      if (!is_within(kMostMicroseconds)) return std::nullopt;
      return "make_timestamp(CAST(" + NumberText(value) + " AS BIGINT))";
    default:
      // Parquet's bounds leave NaN out, so a row group that has one could be skipped.
      return std::nullopt;
  }
}

}  // namespace

std::optional<std::string> RangeCondition(const exchange::RuntimeFilter& filter, const catalog::ColumnTypePB& type,
                                          const std::string& key) {
  const std::optional<exchange::RuntimeFilter::Range> range = filter.range();
  if (!range) return std::nullopt;
  const std::optional<std::string> min = Literal(type, range->min);
  const std::optional<std::string> max = Literal(type, range->max);
  if (!min || !max) return std::nullopt;
  return "(" + key + " BETWEEN " + *min + " AND " + *max + (filter.passes_null() ? " OR " + key + " IS NULL)" : ")");
}

}  // namespace krpc::exec
