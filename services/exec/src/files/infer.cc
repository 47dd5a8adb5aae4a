#include "files/infer.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string_view>

#include "duck/database.h"
#include "duck/quote.h"
#include "files/csv_file.h"
#include "files/parquet_scan.h"
#include "files/parquet_types.h"
#include "files/paths.h"
#include "files/text_types.h"
#include "files/text_values.h"
#include "schedule/types.h"

namespace krpc::exec {
namespace files {
namespace {

constexpr uint64_t kSampledValues = 1'000'000;
constexpr size_t kMostColumns = 2000;

// A number or a date, which a header seldom has.
bool IsValue(const std::optional<std::string>& text) {
  return text && text->find_first_of("0123456789") != std::string::npos &&
         text->find_first_not_of("0123456789+-.,/: ") == std::string::npos;
}

class Inference {
 public:
  Inference(Connection& connection, const ScanOptions& options, catalog::TablePB& table)
      : connection_(connection), options_(options), table_(table), is_listed_(!table.columns().empty()) {
    for (const auto& column : table.columns()) positions_.emplace(NameKey(column.name()), positions_.size());
  }

  Status Run(const std::vector<std::string>& paths) {
    const bool is_csv = table_.format() == catalog::TablePB::CSV;
    KRPC_RETURN_IF_ERROR(connection_.Execute("CREATE TEMP TABLE texts (path TEXT, c INT, text TEXT)").status());
    KRPC_RETURN_IF_ERROR(is_csv ? AddCsv(paths) : AddParquet(paths));
    if (table_.columns().empty()) return FileError(paths.front(), "it has no rows: list the table's columns");
    KRPC_RETURN_IF_ERROR(AddFolders(paths));
    if (is_csv && !is_listed_) table_.mutable_csv()->set_types_inferred(true);
    KRPC_RETURN_IF_ERROR(InferTextTypes(connection_, delimiter_, &table_));
    if (!is_csv) table_.clear_csv();
    for (int i = table_.columns_size() - 1; i >= 0; --i) KRPC_RETURN_IF_ERROR(Settle(i, paths.front()));
    return Status::OK();
  }

 private:
  // The position of its column, or -1 if the table leaves it out.
  int Place(const Field& field) {
    const auto found = positions_.find(field.key);
    if (found == positions_.end() && is_listed_) return -1;
    if (found == positions_.end()) table_.add_columns()->set_name(field.name);
    const int position = positions_.emplace(field.key, positions_.size()).first->second;
    seen_.insert(position);
    if (field.is_unnamed) unnamed_.insert(position);
    return position;
  }

  Status AddParquet(const std::vector<std::string>& paths) {
    const Result<FilesBySchema> groups = ReadSchemas(connection_, table_, paths);
    KRPC_RETURN_IF_ERROR(groups.status());
    std::map<std::string, const Fields*> in_order;
    for (const auto& [fields, alike] : *groups) in_order[alike.front()] = &fields;
    for (const auto& [path, fields] : in_order) {
      if (is_listed_) KRPC_RETURN_IF_ERROR(SelectAll(*fields, path).status());
      for (const Field& field : *fields) {
        const int position = field.is_folder ? -1 : Place(field);
        if (position < 0 || is_listed_ || field.type == kNullType) continue;
        const std::string what = "column " + Shown(field.name) + " is ";
        const std::optional<catalog::ColumnTypePB> type = TypeFor(field.type);
        if (!type) return FileError(path, what + "a " + field.type + ", which is not supported: list the columns");
        catalog::ColumnPB& column = *table_.mutable_columns(position);
        if (!column.has_type() || Holds(*type, column.type())) *column.mutable_type() = *type;
        if (Holds(column.type(), *type)) continue;
        return FileError(path, what + TypeName(*type) + ", but " + TypeName(column.type()) +
                                   " in another file: list the table's columns");
      }
    }
    return Status::OK();
  }

  Status AddCsv(const std::vector<std::string>& paths) {
    uint64_t room = kSampledValues;
    for (const std::string& path : paths) {
      const Result<CsvFile> file = OpenCsv(connection_, path, table_, options_);
      KRPC_RETURN_IF_ERROR(file.status());
      if (file->fields.empty()) continue;
      KRPC_RETURN_IF_ERROR(is_listed_ ? SelectAll(file->fields, path).status() : CheckHeader(*file, path));
      delimiter_ = file->delimiter;
      std::vector<std::string> cells;
      std::vector<std::string> places;
      for (const Field& field : file->fields) {
        const int position = Place(field);
        if (position < 0) continue;
        places.push_back(std::to_string(position));
        cells.push_back(PresentText(field.value, table_.csv()));
      }
      if (cells.empty() || room < cells.size()) continue;
      const std::string sample = "(SELECT *" + file->from + " LIMIT " + std::to_string(room / cells.size()) + ")";
      const Result<uint64_t> added =
          connection_.Execute("INSERT INTO texts SELECT " + QuoteLiteral(path) + ", unnest([" + Join(places, ", ") +
                              "]), unnest([" + Join(cells, ", ") + "]) FROM " + sample);
      if (!added.ok()) return ExplainCsvFailure(path, added.status());
      room -= *added;
    }
    return Status::OK();
  }

  Result<std::string> SelectAll(const Fields& fields, const std::string& path) const {
    return SelectColumns({table_.columns().begin(), table_.columns().end()}, fields, table_.csv(), path, "''");
  }

  Status CheckHeader(const CsvFile& file, const std::string& path) const {
    if (file.fields.size() > kMostColumns) return FileError(path, "it has over 2000 columns: list those that you need");
    const std::string line = std::to_string(file.line);
    for (const Field& field : file.fields) {
      if (IsValue(field.name) && !table_.csv().header_stated()) {
        return FileError(path, "line " + line + " has the value " + Shown(field.name) +
                                   ", so it may not be a header: use OPTIONS (header false), (header true) or the "
                                   "option skip, or list the table's columns");
      }
      if (Find(file.fields, field.name) == &field) continue;
      return FileError(path, "two columns are named " + Shown(field.name) +
                                 ": rename one, or list the table's columns and use OPTIONS (header false, skip " +
                                 line + ")");
    }
    if (table_.csv().header_stated() || table_.csv().no_header()) return Status::OK();
    // Under a title as wide as itself, the header is a row of words above a column of values.
    const Result<std::vector<TextRow>> rows = connection_.Query("SELECT *" + file.from + " LIMIT 20");
    if (!rows.ok()) return ExplainCsvFailure(path, rows.status());
    const auto data = std::ranges::find_if(*rows, [](const TextRow& row) { return std::ranges::any_of(row, IsValue); });
    for (size_t i = 0; data != rows->begin() && data != rows->end() && i < data->size(); ++i) {
      const std::string word = NameKey(data[-1][i].value_or(""));
      const bool is_word = word.find_first_not_of("0123456789+-.") == 0 && word != "nan" && word != "inf";
      if (!is_word || word == NameKey(table_.csv().null_text()) || !IsValue((*data)[i])) continue;
      if (!std::all_of(data, rows->end(), [i](const TextRow& row) { return !row[i] || IsValue(row[i]); })) continue;
      return FileError(path, "line " + line + " may be a title, as " + Shown(word) +
                                 " is above numbers or dates: use the option skip or null, or OPTIONS (header true)");
    }
    return Status::OK();
  }

  // After all the files' own columns, as Hive has them.
  Status AddFolders(const std::vector<std::string>& paths) {
    std::set<std::filesystem::path> folders;
    for (const std::string& path : paths) {
      if (!folders.insert(std::filesystem::path(path).parent_path()).second) continue;
      for (const Field& field : WithFolders({}, table_, path, QuoteLiteral(path))) {
        const int position = Place(field);
        if (position < 0) continue;
        const std::string row = QuoteLiteral(path) + ", " + std::to_string(position) + ", " + field.value;
        KRPC_RETURN_IF_ERROR(connection_.Execute("INSERT INTO texts VALUES (" + row + ")").status());
      }
    }
    return Status::OK();
  }

  Status Settle(int position, const std::string& path) {
    catalog::ColumnPB& column = *table_.mutable_columns(position);
    if (!seen_.empty() && !seen_.contains(position)) {
      return FileError(path, "neither it nor another file has a column " + Shown(column.name()));
    }
    // Margins make columns with no name and no value. Those at the start of a file with no header hold places.
    const bool is_last = position + 1 == table_.columns_size();
    if (!column.has_type() && unnamed_.contains(position) && table_.columns_size() > 1 &&
        (is_last || !table_.csv().no_header())) {
      table_.mutable_columns()->DeleteSubrange(position, 1);
    } else if (!column.has_type()) {
      column.mutable_type()->set_kind(catalog::ColumnTypePB::STRING);
    }
    return Status::OK();
  }

  Connection& connection_;
  const ScanOptions& options_;
  catalog::TablePB& table_;
  const bool is_listed_;
  std::map<std::string, int> positions_;
  std::set<int> seen_;
  std::set<int> unnamed_;
  std::string delimiter_ = ",";
};

Status InferFromFiles(const std::string& location, const std::vector<std::string>& paths, const std::string& scratch,
                      const std::stop_token& stop, catalog::TablePB* table) {
  const Result<std::unique_ptr<Database>> database = Database::Open();
  KRPC_RETURN_IF_ERROR(database.status());
  KRPC_RETURN_IF_ERROR((*database)->Confine(
      {.memory_bytes = uint64_t{768} << 20, .temp_folder = scratch, .locations = {location, GlobLiteral(location)}}));
  const Result<std::unique_ptr<Connection>> connection = (*database)->Connect(stop);
  KRPC_RETURN_IF_ERROR(connection.status());
  const ScanOptions options = {.database = **database, .scratch_dir = scratch, .stop = stop};
  return Inference(**connection, options, *table).Run(paths);
}

Result<catalog::TablePB::Format> FindFormat(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const Result<std::string> start = InputFile{path}.Read(4);
    KRPC_RETURN_IF_ERROR(start.status());
    if (!start->empty()) return *start == "PAR1" ? catalog::TablePB::PARQUET : catalog::TablePB::CSV;
  }
  return paths.empty() || paths.front().ends_with(".parquet") ? catalog::TablePB::PARQUET : catalog::TablePB::CSV;
}

}  // namespace
}  // namespace files

Status InferColumns(catalog::TablePB* table, const DataFiles& data, const std::stop_token& stop) {
  namespace fs = std::filesystem;
  if (table->location().empty()) return Status::OK();
  const Result<std::string> location = files::LocalPath(table->location());
  KRPC_RETURN_IF_ERROR(location.status());
  std::error_code error;
  if (!fs::exists(*location, error) && (table->columns().empty() || fs::path(*location).has_extension())) {
    // The catalog makes a folder that is missing, but this was surely meant to be there.
    return Status::NotFound("there is no file or folder " + files::Shown(*location));
  }
  std::vector<std::string> paths;
  for (const catalog::DataFilePB& file : data) paths.push_back(file.path().substr(std::string_view("file:").size()));
  if (table->format() == catalog::TablePB::OTHER) {
    const Result<catalog::TablePB::Format> format = files::FindFormat(paths);
    KRPC_RETURN_IF_ERROR(format.status());
    table->set_format(*format);
  }
  if (paths.empty()) {
    if (!table->columns().empty()) return Status::OK();
    return Status::InvalidArgument("there are no files in " + files::Shown(*location) + ": list the table's columns");
  }

  std::string scratch = fs::temp_directory_path(error) / "krpc-infer-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) return files::AccessError("make", scratch, errno);
  const Status status = files::InferFromFiles(*location, paths, scratch, stop, table);
  fs::remove_all(scratch, error);
  return ExplainScanFailure(status);
}

}  // namespace krpc::exec
