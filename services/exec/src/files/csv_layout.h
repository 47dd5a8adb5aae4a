// What a CSV file's first lines say about it. Each file of a table has its own.
#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "files/text_file.h"

namespace krpc::exec::files {

struct CsvLayout {
  TextSource source{};
  char delimiter = ',';
  // Those before the first row, the header among them.
  uint64_t skipped_lines = 0;
  // One for each field of a row, as written. Some may be blank. There are none if the file is empty.
  std::vector<std::string> names{};
  // Whether a space follows each delimiter of the header, and so belongs to the delimiter.
  bool spaced = false;

  // As a table would have it.
  std::string NameOf(size_t position) const;
};

// If `table` has columns, the file's header must name each of them once.
Result<CsvLayout> FindLayout(const std::string& path, const catalog::TablePB& table, const std::stop_token& stop);

// The field of each of the table's columns, in a layout that is not empty.
std::vector<size_t> FieldPositions(const CsvLayout& layout, const catalog::TablePB& table);

// Whether a field is a number, a date or a time, and so hardly a name.
bool LooksLikeValue(const std::string& field);

}  // namespace krpc::exec::files
