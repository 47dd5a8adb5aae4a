// Keeps names and values text when they are written into SQL for DuckDB.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace krpc::exec {

std::string QuoteName(std::string_view name);

// An expression that gives `text`. It is a plain literal unless `text` has a NUL, which would end the statement.
std::string QuoteLiteral(std::string_view text);

// A SELECT of the same rows, with every column cast to text.
std::string SelectAsText(const std::string& select);

// As in ['a', 'b'].
std::string QuoteList(const std::vector<std::string>& texts);

}  // namespace krpc::exec
