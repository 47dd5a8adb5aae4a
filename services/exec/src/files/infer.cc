#include "files/infer.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>

#include "duck/database.h"
#include "files/csv_infer.h"
#include "files/parquet_scan.h"
#include "files/paths.h"
#include "files/scan.h"
#include "files/words.h"

namespace krpc::exec {
namespace {

Status InferFromFiles(const std::string& location, const std::vector<std::string>& paths, const ScanOptions& options,
                      catalog::TablePB* table) {
  const Result<std::unique_ptr<Database>> database = Database::Open();
  KRPC_RETURN_IF_ERROR(database.status());
  Confinement confinement{.temp_folder = options.scratch_dir, .locations = {location, GlobLiteral(location)}};
  KRPC_RETURN_IF_ERROR((*database)->Confine(confinement));
  const Result<std::unique_ptr<Connection>> connection = (*database)->Connect(options.stop);
  KRPC_RETURN_IF_ERROR(connection.status());
  return table->format() == catalog::TablePB::PARQUET ? files::InferParquet(**connection, paths, table)
                                                      : files::InferCsv(**connection, paths, options, table);
}

Result<catalog::TablePB::Format> FindFormat(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const Result<std::string> start = files::FirstBytes(path, 4);
    KRPC_RETURN_IF_ERROR(start.status());
    if (!start->empty()) return *start == "PAR1" ? catalog::TablePB::PARQUET : catalog::TablePB::CSV;
  }
  return paths.empty() || paths.front().ends_with(".parquet") ? catalog::TablePB::PARQUET : catalog::TablePB::CSV;
}

}  // namespace

Status InferColumns(catalog::TablePB* table, const std::stop_token& stop) {
  namespace fs = std::filesystem;
  if (table->location().empty()) return Status::OK();
  const Result<std::string> location = files::LocalPath(table->location());
  KRPC_RETURN_IF_ERROR(location.status());
  std::error_code error;
  Result<std::vector<std::string>> paths = std::vector<std::string>();
  if (fs::exists(*location, error) || error) {
    paths = files::ListFiles(*location, stop);
    KRPC_RETURN_IF_ERROR(paths.status());
  } else if (table->columns().empty() || fs::path(*location).has_extension()) {
    // The catalog makes a folder that is missing, but this was surely meant to be there.
    return Status::NotFound("there is no file or folder " + files::Shown(*location));
  }
  if (table->format() == catalog::TablePB::OTHER) {
    const Result<catalog::TablePB::Format> format = FindFormat(*paths);
    KRPC_RETURN_IF_ERROR(format.status());
    table->set_format(*format);
  }
  if (paths->empty()) {
    if (!table->columns().empty()) return Status::OK();
    return Status::InvalidArgument("there are no files in " + files::Shown(*location) + ": list the table's columns");
  }

  std::string scratch = fs::temp_directory_path(error) / "krpc-infer-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) {
    return Status::IOError("cannot make " + files::Shown(scratch) + ": " + std::generic_category().message(errno));
  }
  const Status status = InferFromFiles(*location, *paths, {scratch, stop}, table);
  fs::remove_all(scratch, error);
  return ExplainScanFailure(status);
}

}  // namespace krpc::exec
