#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include "duck/connection.h"
#include "files/scan.h"
#include "files/sql.h"

namespace krpc::exec::files {

// The rows of one file after another. Each file has a statement of its own, so that a failure can name it.
BatchSource CsvSource(const catalog::TablePB& table, const Columns& columns, const ScanRangesPB& ranges,
                      const ScanOptions& options);

}  // namespace krpc::exec::files
