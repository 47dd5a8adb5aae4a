// SQL functions that read numbers and dates as programs write them, such as -12.50 and 2024-01-31. They give NULL for
// what DuckDB's casts would also take, such as 007, 1e3 or 1_000, and cost less than those casts.
#pragma once

#include <krpc/status.h>

#include <string>

namespace krpc::exec {

inline std::string PlainBigint(const std::string& text) { return "krpc_bigint(" + text + ", 0, 20)"; }
inline std::string PlainDate(const std::string& text) { return "krpc_date(" + text + ", 0, 10)"; }
inline std::string PlainDouble(const std::string& text, int most_places, int most_bytes) {
  return "krpc_double(" + text + ", " + std::to_string(most_places) + ", " + std::to_string(most_bytes) + ")";
}

// On a duckdb_connection.
Status RegisterPlainText(void* connection);

}  // namespace krpc::exec
