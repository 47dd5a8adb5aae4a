#include "files/fields.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "files/parquet_types.h"
#include "files/paths.h"
#include "files/text_values.h"
#include "schedule/types.h"

namespace krpc::exec::files {

const Field* Find(const Fields& fields, const std::string& name) {
  const auto found = std::ranges::find(fields, NameKey(name), &Field::key);
  return found == fields.end() ? nullptr : &*found;
}

Fields WithFolders(Fields fields, const catalog::TablePB& table, const std::string& path, const std::string& file) {
  const Result<std::string> location = LocalPath(table.location());
  if (!location.ok() || path.size() <= location->size()) return fields;
  auto level = std::ranges::count(*location, '/') + (location->ends_with('/') ? 0 : 1);
  for (const auto& folder : std::filesystem::path(path).lexically_relative(*location).parent_path()) {
    ++level;
    const size_t mark = folder.native().find('=');
    const std::string name = ColumnName(folder.native().substr(0, mark));
    if (mark == std::string::npos || name.empty() || Find(fields, name) != nullptr) continue;
    const std::string text = "regexp_extract(split_part(" + file + ", '/', " + std::to_string(level) + "), '=(.*)', 1)";
    fields.push_back(
        {.name = name, .value = "nullif(url_decode(" + text + "), '__HIVE_DEFAULT_PARTITION__')", .is_folder = true});
  }
  return fields;
}

Result<std::string> SelectColumns(const Columns& columns, const Fields& fields, const catalog::CsvOptionsPB& options,
                                  const std::string& path, const std::string& file) {
  std::vector<std::string> values;
  for (const catalog::ColumnPB& column : columns) {
    const Field* const field = Find(fields, column.name());
    const std::string what = "column " + Shown(column.name());
    std::optional<std::string> value = Cast("NULL", SqlType(column.type()));
    if (field != nullptr) {
      if (std::ranges::count(fields, field->key, &Field::key) > 1) return FileError(path, "it has a second " + what);
      // A program names folders, and not in the style of the files.
      value = field->type != "VARCHAR"
                  ? ConvertStored(field->value, field->type, column)
                  : ConvertText(field->value, file, column, field->is_folder ? catalog::CsvOptionsPB() : options);
      if (!value)
        return FileError(path, what + " is " + field->type + ", which cannot be read as " + TypeName(column.type()));
    }
    values.push_back(*value + " AS c" + std::to_string(values.size()));
  }
  return "SELECT " + Join(values, ", ");
}

}  // namespace krpc::exec::files
