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

// The characters of a line that is no row. Ctrl-Z ends the files of some old programs.
inline std::string Padding(const catalog::CsvOptionsPB& csv) {
  return " \t\x1a" + (csv.delimiter().empty() ? ",;|" : csv.delimiter());
}

// Writes `path` to `copy` as UTF-8, with every line ending as the first does, and with each line of padding left empty.
// What is in quotes stays as it is. `encoding` is as iconv names it, or empty to keep the bytes.
Status WriteTidyCopy(const std::string& path, const std::string& encoding, const catalog::CsvOptionsPB& csv,
                     const std::string& copy, const std::stop_token& stop);

}  // namespace krpc::exec::files
