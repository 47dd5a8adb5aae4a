#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include <string>
#include <vector>

#include "duck/connection.h"
#include "files/sql.h"
#include "schedule/schedule.pb.h"

namespace krpc::exec::files {

// Of at least one range.
Result<std::string> ParquetScanSql(Connection& connection, const Columns& columns, const ScanRangesPB& ranges);

// Gives `table` the files' columns if it has none. Fails unless each file has each column, in a type that can fit.
Status InferParquet(Connection& connection, const std::vector<std::string>& paths, catalog::TablePB* table);

}  // namespace krpc::exec::files
