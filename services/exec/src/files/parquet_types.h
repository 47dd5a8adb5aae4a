// From the types that DuckDB gives a Parquet file's columns, by its names for them, to a table's.
#pragma once

#include <krpc/catalog/objects.pb.h>

#include <optional>
#include <string>
#include <string_view>

namespace krpc::exec::files {

inline constexpr std::string_view kNullType = "\"NULL\"";
inline constexpr std::string_view kNestedType = "LIST, MAP or STRUCT";
// DuckDB 1.5.6 reads one as a DOUBLE of another value.
inline constexpr std::string_view kWideDecimalType = "DECIMAL of over 38 digits";

// The type that holds all its values, if there is one.
std::optional<catalog::ColumnTypePB> TypeFor(const std::string& stored);

// Whether every value of `narrow` is one of `wide`.
bool Holds(const catalog::ColumnTypePB& wide, const catalog::ColumnTypePB& narrow);

// For any type but VARCHAR: SQL that gives the column's value, or fails the statement. Nothing if the types have no
// value in common.
std::optional<std::string> ConvertStored(std::string value, const std::string& stored, const catalog::ColumnPB& column);

}  // namespace krpc::exec::files
