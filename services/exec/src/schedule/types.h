// A column's type in each of the forms that it takes. The type must have passed CheckType.
#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/status.h>

#include <string>

namespace krpc::exec {

Status CheckType(const catalog::ColumnTypePB& type);

// As DuckDB writes it.
std::string SqlType(const catalog::ColumnTypePB& type);

// As DESCRIBE writes it.
std::string TypeName(const catalog::ColumnTypePB& type);

// Its Arrow format in an exchange.
std::string ArrowFormat(const catalog::ColumnTypePB& type);

}  // namespace krpc::exec
