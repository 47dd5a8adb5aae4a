// What one file has, and which of that is each of a table's columns.
#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include <compare>
#include <string>
#include <vector>

#include "files/sql.h"
#include "files/words.h"

namespace krpc::exec::files {

struct Field {
  std::string name{};
  // SQL, and DuckDB's name for its type.
  std::string value{};
  std::string type = "VARCHAR";
  bool is_unnamed = false;
  bool is_folder = false;
  std::string key = NameKey(name);

  std::strong_ordering operator<=>(const Field&) const = default;
};

using Fields = std::vector<Field>;

// The first that has the name, or null.
const Field* Find(const Fields& fields, const std::string& name);

// Adds a field for each folder named key=value between the table's location and `path`, unless the file has its own
// of that name. `file` is SQL that gives the path.
Fields WithFolders(Fields fields, const catalog::TablePB& table, const std::string& path, const std::string& file);

// A SELECT with no FROM, of `columns` as c0, c1 and so on. One that the file lacks is NULL, as it may have been added
// since.
Result<std::string> SelectColumns(const Columns& columns, const Fields& fields, const catalog::CsvOptionsPB& options,
                                  const std::string& path, const std::string& file);

}  // namespace krpc::exec::files
