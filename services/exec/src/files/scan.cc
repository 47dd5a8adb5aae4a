#include "files/scan.h"

#include <sys/stat.h>

#include <string_view>

#include "files/csv_scan.h"
#include "files/parquet_scan.h"
#include "files/words.h"
#include "schedule/types.h"

namespace krpc::exec {

Result<std::string> ScanSql(Connection& connection, const catalog::ScanInputPB& scan, const ScanRangesPB& ranges,
                            const ScanOptions& options) {
  const catalog::TablePB& table = scan.table();
  files::Columns columns;
  for (const uint32_t position : scan.columns()) {
    if (position >= static_cast<uint32_t>(table.columns_size())) {
      return Status::InvalidArgument("a scan names a column that its table lacks");
    }
    const catalog::ColumnPB& column = columns.emplace_back(table.columns(position));
    KRPC_RETURN_IF_ERROR(CheckType(column.type()));
  }
  if (columns.empty()) return Status::InvalidArgument("a scan has no columns");
  if (ranges.ranges().empty()) return *files::SelectColumns(columns, {}, {}, "", "") + " WHERE false";
  if (table.format() == catalog::TablePB::PARQUET) return files::ParquetScanSql(connection, table, columns, ranges);
  if (table.format() != catalog::TablePB::CSV) return Status::NotSupported("only Parquet and CSV tables can be read");

  const Result<std::string> source = connection.AddSource(files::CsvSource(table, columns, ranges, options));
  KRPC_RETURN_IF_ERROR(source.status());
  return "SELECT * FROM " + *source;
}

Status CheckUnchanged(const ScanRangesPB& ranges) {
  for (const catalog::ScanRangePB& range : ranges.ranges()) {
    struct stat now = {};
    if (!range.has_file()) continue;
    if (stat(range.path().c_str(), &now) != 0 || now.st_size != range.file().size() ||
        now.st_mtim.tv_sec * 1000 + now.st_mtim.tv_nsec / 1'000'000 != range.file().modified_ms()) {
      return Status::IOError("file " + files::Shown(range.path()) + " changed while the query read it: run it again");
    }
  }
  return Status::OK();
}

Status ExplainScanFailure(const Status& failure) {
  constexpr std::string_view kKind = "Invalid Input Error: ";
  const std::string& message = failure.message();
  if (const size_t at = message.find("file system operations are disabled"); at != std::string::npos) {
    return {failure.code(), message.substr(0, at) + "a link may not lead out of its table's location"};
  }
  if (!message.starts_with(std::string(kKind) + "file \"")) return failure;
  return Status::InvalidArgument(message.substr(kKind.size()));
}

}  // namespace krpc::exec
