// One CSV file, as DuckDB's sniffer and reader see it. Each file of a table has its own dialect and order of columns.
#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include <memory>
#include <string>

#include "duck/connection.h"
#include "files/fields.h"
#include "files/scan.h"

namespace krpc::exec::files {

struct CsvFile {
  // Text, with NULL for an empty field. There are none if the file is empty.
  Fields fields{};
  // The clauses that give its rows, from FROM on.
  std::string from{};
  // Gives the same rows until it fails, which it does where one may be padding. It reads only the fields that are used.
  std::string quick_from{};
  std::string delimiter{};
  // Of the header or the first row, from 1.
  size_t line = 0;
  // With ; or |, which the copy may have taken for padding.
  bool starts_with_mark = false;
  // Removes the copy that `from` reads, if there is one.
  std::shared_ptr<void> copy{};
};

// If `table` has columns, the file must have some of them.
Result<CsvFile> OpenCsv(Connection& connection, const std::string& path, const catalog::TablePB& table,
                        const ScanOptions& options);

// Puts a failure of a statement that reads the file in the user's terms.
Status ExplainCsvFailure(const std::string& path, const Status& failure);

}  // namespace krpc::exec::files
