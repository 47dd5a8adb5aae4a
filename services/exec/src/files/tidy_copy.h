// DuckDB's strict reader takes only UTF-8 with one kind of line end, and refuses a line of spaces. Its lenient one
// drops fields and quotes without a word. So it reads a tidy copy of a file that may have been edited by hand.
#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include <cstddef>
#include <stop_token>
#include <string>

namespace krpc::exec::files {

inline constexpr size_t kMaxRowBytes = size_t{2} << 20;

// Writes `path` to `copy` as plain UTF-8, with every line ending as the first does, and each line of padding empty.
// What is in quotes stays as it is. Changes `csv` from the table's options to the copy's.
Status WriteTidyCopy(const std::string& path, const std::string& copy, const catalog::TablePB& table,
                     const std::stop_token& stop, catalog::CsvOptionsPB* csv);

}  // namespace krpc::exec::files
