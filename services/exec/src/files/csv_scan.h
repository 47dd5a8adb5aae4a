// DuckDB reads a strict CSV file well, but can lose rows of any other without a word, as after a quote that is never
// closed. So each file is checked first, and DuckDB gets a clean copy of one that is sound but untidy.
#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include <string>
#include <vector>

#include "files/scan.h"
#include "files/sql.h"

namespace krpc::exec::files {

// A SELECT of `path` and, for each of the table's columns, its text `tN`. An empty field is NULL.
Result<std::string> CsvTextSql(const catalog::TablePB& table, const std::vector<std::string>& paths,
                               const ScanOptions& options);

std::string TextColumn(size_t position);

// A SELECT of some of the table's columns from the result of CsvTextSql.
std::string CsvValuesSql(const catalog::TablePB& table, const std::vector<size_t>& positions, const std::string& text);

}  // namespace krpc::exec::files
