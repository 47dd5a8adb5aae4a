#include "files/parquet_types.h"

#include <algorithm>
#include <array>
#include <utility>

#include "files/sql.h"
#include "schedule/types.h"

namespace krpc::exec::files {
namespace {

using catalog::ColumnTypePB;

// Those that are not the SqlType of a kind.
constexpr std::array<std::pair<std::string_view, ColumnTypePB::Kind>, 9> kKinds = {{
    {"UTINYINT", ColumnTypePB::SMALLINT},
    {"USMALLINT", ColumnTypePB::INT},
    {"UINTEGER", ColumnTypePB::BIGINT},
    {"UUID", ColumnTypePB::STRING},
    {"JSON", ColumnTypePB::STRING},
    {kNullType, ColumnTypePB::STRING},
    {"TIMESTAMP_MS", ColumnTypePB::TIMESTAMP},
    {"TIMESTAMP_NS", ColumnTypePB::TIMESTAMP},
    {"TIMESTAMP WITH TIME ZONE", ColumnTypePB::TIMESTAMP},
}};

bool IsInteger(const ColumnTypePB& type) {
  return type.kind() >= ColumnTypePB::TINYINT && type.kind() <= ColumnTypePB::BIGINT;
}

bool IsFloating(const ColumnTypePB& type) {
  return type.kind() == ColumnTypePB::FLOAT || type.kind() == ColumnTypePB::DOUBLE;
}

bool IsNumeric(const ColumnTypePB& type) {
  return IsInteger(type) || IsFloating(type) || type.kind() == ColumnTypePB::DECIMAL;
}

bool IsTemporal(const ColumnTypePB& type) {
  return type.kind() == ColumnTypePB::DATE || type.kind() == ColumnTypePB::TIMESTAMP;
}

// Of an integer or a decimal.
int WholeDigits(const ColumnTypePB& type) {
  constexpr std::array<int, 4> kOfIntegers = {3, 5, 10, 19};
  return IsInteger(type) ? kOfIntegers.at(type.kind() - ColumnTypePB::TINYINT) : type.precision() - type.scale();
}

}  // namespace

std::optional<ColumnTypePB> TypeFor(const std::string& stored) {
  ColumnTypePB type;
  for (int kind = ColumnTypePB::BOOLEAN; kind <= ColumnTypePB::TIMESTAMP; ++kind) {
    type.set_kind(static_cast<ColumnTypePB::Kind>(kind));
    if (SqlType(type) == stored || std::ranges::count(kKinds, std::pair(std::string_view(stored), type.kind())))
      return type;
  }
  type.set_kind(ColumnTypePB::DECIMAL);
  if (stored == "UBIGINT") {
    type.set_precision(20);
  } else if (stored.starts_with("DECIMAL(")) {
    type.set_precision(std::stoi(stored.substr(stored.find('(') + 1)));
    type.set_scale(std::stoi(stored.substr(stored.find(',') + 1)));
  }
  return CheckType(type).ok() ? std::optional(type) : std::nullopt;
}

bool Holds(const ColumnTypePB& wide, const ColumnTypePB& narrow) {
  if (wide.kind() == ColumnTypePB::DECIMAL) {
    return (IsInteger(narrow) || narrow.kind() == ColumnTypePB::DECIMAL) && wide.scale() >= narrow.scale() &&
           WholeDigits(wide) >= WholeDigits(narrow);
  }
  if (IsInteger(wide)) return IsInteger(narrow) && wide.kind() >= narrow.kind();
  if (wide.kind() == ColumnTypePB::DOUBLE) {
    return IsFloating(narrow) || (IsInteger(narrow) && narrow.kind() != ColumnTypePB::BIGINT);
  }
  return wide.kind() == narrow.kind();
}

std::optional<std::string> ConvertStored(std::string value, const std::string& stored,
                                         const catalog::ColumnPB& column) {
  const ColumnTypePB& declared = column.type();
  const std::string type = SqlType(declared);
  const std::string advice = "declare a type that holds it";
  const std::optional<ColumnTypePB> natural = TypeFor(stored);
  if (stored == kNullType) return Cast("NULL", type);
  if (stored == kWideDecimalType) return std::nullopt;
  // Parquet's bounds leave NaN out, and its Bloom filters tell -0 from 0. This keeps DuckDB from skipping rows by them.
  if (natural && IsFloating(*natural)) value = "(" + value + " * " + Cast("1", stored) + ")";
  // This lets DuckDB push filters into the scan.
  if (natural && Holds(declared, *natural)) return stored == type ? value : Cast(value, type);

  // Older writers do not mark their strings.
  if (stored == "BLOB" && type == "VARCHAR") {
    return Fitted("try(decode(" + value + "))", value, "filename", column, "it is not UTF-8");
  }
  if (type == "VARCHAR") return Cast(value, type);
  if (!natural || !((IsNumeric(declared) && IsNumeric(*natural)) || (IsTemporal(declared) && IsTemporal(*natural)))) {
    return std::nullopt;
  }
  std::string converted = TryCast(value, type);
  if (!IsFloating(declared) || IsInteger(*natural)) {
    converted = "CASE WHEN " + TryCast(converted, stored) + " = " + value + " THEN " + converted + " END";
  }
  return Fitted(converted, value, "filename", column, advice);
}

}  // namespace krpc::exec::files
