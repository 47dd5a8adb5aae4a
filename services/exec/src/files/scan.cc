#include "files/scan.h"

#include <string_view>
#include <vector>

#include "files/csv_scan.h"
#include "files/parquet_scan.h"
#include "files/sql.h"
#include "schedule/types.h"

namespace krpc::exec {

Result<std::string> ScanSql(Connection& connection, const catalog::ScanInputPB& scan, const ScanRangesPB& ranges,
                            const ScanOptions& options) {
  const catalog::TablePB& table = scan.table();
  files::Columns columns;
  std::vector<std::string> nulls;
  for (const uint32_t position : scan.columns()) {
    if (position >= static_cast<uint32_t>(table.columns_size())) {
      return Status::InvalidArgument("a scan names a column that its table lacks");
    }
    const catalog::ColumnPB& column = columns.emplace_back(table.columns(position));
    KRPC_RETURN_IF_ERROR(CheckType(column.type()));
    nulls.push_back(files::Cast("NULL", SqlType(column.type())));
  }
  if (columns.empty()) return Status::InvalidArgument("a scan has no columns");
  if (ranges.ranges().empty()) return files::SelectNumbered(nulls) + " WHERE false";
  if (table.format() == catalog::TablePB::PARQUET) return files::ParquetScanSql(connection, columns, ranges);
  if (table.format() != catalog::TablePB::CSV) return Status::NotSupported("only Parquet and CSV tables can be read");

  std::vector<std::string> paths;
  for (const catalog::ScanRangePB& range : ranges.ranges()) {
    if (range.first_row() > 0 || range.has_end_row()) return Status::InvalidArgument("a CSV file cannot be split");
    paths.push_back(range.path());
  }
  const Result<std::string> text = files::CsvTextSql(table, paths, options);
  KRPC_RETURN_IF_ERROR(text.status());
  return files::CsvValuesSql(table, {scan.columns().begin(), scan.columns().end()}, *text);
}

Status ExplainScanFailure(const Status& failure) {
  constexpr std::string_view kKind = "Invalid Input Error: ";
  const std::string& message = failure.message();
  if (!message.starts_with(std::string(kKind) + "file \"")) return failure;
  return Status::InvalidArgument(message.substr(kKind.size()));
}

}  // namespace krpc::exec
