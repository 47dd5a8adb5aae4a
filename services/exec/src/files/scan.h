// The SQL that reads a table's files. See docs/cluster/tables.md.
#pragma once

#include <krpc/catalog/internal/plan.pb.h>
#include <krpc/result.h>

#include <cstdint>
#include <stop_token>
#include <string>

#include "duck/database.h"
#include "schedule/schedule.pb.h"

namespace krpc::exec {

struct ScanOptions {
  // The connection's.
  Database& database;

  // For tidy copies of CSV files, one at a time. It exists, and the database may read it.
  std::string scratch_dir{};

  // What the threads that share a large CSV file may take, beside the database's memory.
  uint64_t spare_bytes = 0;
  int cores = 1;

  std::stop_token stop{};
};

// A SELECT of `c0`, `c1` and so on in the declared types, also if there are no ranges. It blocks: it reads the footer
// of each Parquet file through `connection`. The rows of CSV files can be read only once.
Result<std::string> ScanSql(Connection& connection, const catalog::ScanInputPB& scan, const ScanRangesPB& ranges,
                            const ScanOptions& options);

// For once they have been read: fails if a file has changed since it was listed, as the rows may then mix two states.
Status CheckUnchanged(const ScanRangesPB& ranges);

// Puts a failure of a statement that holds such SQL in the user's terms. It leaves any other as it is.
Status ExplainScanFailure(const Status& failure);

}  // namespace krpc::exec
