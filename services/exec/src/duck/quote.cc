#include "duck/quote.h"

namespace krpc::exec {
namespace {

std::string Enclose(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

}  // namespace

std::string QuoteName(std::string_view name) { return Enclose(name, '"'); }

std::string QuoteLiteral(std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return Enclose(text, '\'');
  std::string sql = "concat(";
  for (size_t nul = text.find('\0'); nul != std::string_view::npos; nul = text.find('\0')) {
    sql += Enclose(text.substr(0, nul), '\'') + ", chr(0), ";
    text.remove_prefix(nul + 1);
  }
  return sql + Enclose(text, '\'') + ")";
}

// The line break ends any comment at the end of `select`.
std::string SelectAsText(const std::string& select) {
  return "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (" + select + "\n)";
}

std::string QuoteList(const std::vector<std::string>& texts) {
  std::string list = "[";
  for (const std::string& text : texts) list += (list.size() == 1 ? "" : ", ") + QuoteLiteral(text);
  return list + "]";
}

}  // namespace krpc::exec
