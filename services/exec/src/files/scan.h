// The SQL that reads a table's files. See docs/tables.md.
#pragma once

#include <krpc/catalog/plan.pb.h>
#include <krpc/result.h>

#include <string>
#include <vector>

#include "duck/database.h"
#include "schedule/schedule.pb.h"

namespace krpc::exec {

// A SELECT of `c0`, `c1` and so on in the declared types, also if there are no ranges. It looks at each file's footer
// or first lines, and runs statements on `connection`.
Result<std::string> ScanSql(Connection& connection, const catalog::ScanInputPB& scan, const ScanRangesPB& ranges);

// Puts a failure of a statement that holds such SQL in the user's terms. It leaves any other as it is.
Status ExplainScanFailure(const Status& failure);

}  // namespace krpc::exec
