#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include <map>
#include <string>
#include <vector>

#include "duck/connection.h"
#include "files/fields.h"
#include "schedule/schedule.pb.h"

namespace krpc::exec::files {

// DuckDB casts every file of a list to the types of the first, and rounds as it does. So a list has only one schema.
using FilesBySchema = std::map<Fields, std::vector<std::string>>;

// Fails for a file that has none of the table's columns, if it has any.
Result<FilesBySchema> ReadSchemas(Connection& connection, const catalog::TablePB& table,
                                  const std::vector<std::string>& paths);

// Of at least one range.
Result<std::string> ParquetScanSql(Connection& connection, const catalog::TablePB& table, const Columns& columns,
                                   const ScanRangesPB& ranges);

}  // namespace krpc::exec::files
