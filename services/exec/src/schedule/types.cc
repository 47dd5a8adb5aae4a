#include "schedule/types.h"

#include <array>

namespace krpc::exec {
namespace {

using Type = catalog::ColumnTypePB;

struct Spelling {
  const char* sql;
  const char* name;
  const char* arrow;
};

// By kind.
constexpr std::array<Spelling, Type::Kind_ARRAYSIZE> kSpellings = {{
    {"", "", ""},
    {"BOOLEAN", "boolean", "b"},
    {"TINYINT", "tinyint", "c"},
    {"SMALLINT", "smallint", "s"},
    {"INTEGER", "int", "i"},
    {"BIGINT", "bigint", "l"},
    {"FLOAT", "float", "f"},
    {"DOUBLE", "double", "g"},
    {"DECIMAL", "decimal", "d:"},
    {"VARCHAR", "string", "u"},
    {"VARCHAR", "varchar", "u"},
    {"DATE", "date", "tdD"},
    {"TIMESTAMP", "timestamp", "tsu:"},
}};

std::string Digits(const Type& type) { return std::to_string(type.precision()) + "," + std::to_string(type.scale()); }

std::string DecimalSuffix(const Type& type) { return type.kind() == Type::DECIMAL ? "(" + Digits(type) + ")" : ""; }

}  // namespace

Status CheckType(const Type& type) {
  if (type.kind() == Type::OTHER || !Type::Kind_IsValid(type.kind())) {
    return Status::NotSupported("a column's type is not supported");
  }
  if (type.kind() == Type::DECIMAL &&
      (type.precision() < 1 || type.precision() > 38 || type.scale() < 0 || type.scale() > type.precision())) {
    return Status::InvalidArgument("there is no type " + SqlType(type));
  }
  return Status::OK();
}

std::string SqlType(const Type& type) { return kSpellings.at(type.kind()).sql + DecimalSuffix(type); }

std::string TypeName(const Type& type) {
  if (type.kind() == Type::VARCHAR) return "varchar(" + std::to_string(type.length()) + ")";
  return kSpellings.at(type.kind()).name + DecimalSuffix(type);
}

std::string ArrowFormat(const Type& type) {
  if (type.kind() == Type::DECIMAL) return "d:" + Digits(type) + (type.precision() <= 18 ? ",64" : "");
  return kSpellings.at(type.kind()).arrow;
}

}  // namespace krpc::exec
