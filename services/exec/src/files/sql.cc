#include "files/sql.h"

#include "duck/quote.h"
#include "files/words.h"
#include "schedule/types.h"

namespace krpc::exec::files {
namespace {

// As Shown does it.
std::string ShownSql(const std::string& value) {
  return "'\"' || regexp_replace(left(" + Cast(value, "VARCHAR") + ", 300), '[[:cntrl:]]', ' ', 'g') || '\"'";
}

}  // namespace

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

std::string Cast(const std::string& value, const std::string& type) { return "CAST(" + value + " AS " + type + ")"; }

std::string TryCast(const std::string& value, const std::string& type) { return "TRY_" + Cast(value, type); }

// Balanced, as DuckDB limits the depth of a statement.
std::string UnionAll(std::span<const std::string> selects) {
  if (selects.size() == 1) return selects.front();
  const size_t half = selects.size() / 2;
  return "SELECT * FROM ((" + UnionAll(selects.first(half)) + ") UNION ALL (" + UnionAll(selects.subspan(half)) + "))";
}

std::string Fitted(const std::string& converted, const std::string& original, const std::string& file,
                   const catalog::ColumnPB& column, const std::string& advice) {
  const std::string cause = " does not fit column " + Shown(column.name()) + " of type " + TypeName(column.type());
  const std::string message = "'file ' || " + ShownSql(file) + " || ': the value ' || " + ShownSql(original) + " || " +
                              QuoteLiteral(cause + ": " + advice);
  return "coalesce(" + converted + ", CASE WHEN " + original + " IS NOT NULL THEN " +
         Cast("error(" + message + ")", SqlType(column.type())) + " END)";
}

}  // namespace krpc::exec::files
