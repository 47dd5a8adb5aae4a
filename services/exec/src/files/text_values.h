// Text to typed values. DuckDB's own casts round 1.5 to an integer, and take 01-02-03 for a day in the year 1.
#pragma once

#include <krpc/catalog/objects.pb.h>

#include <string>

namespace krpc::exec::files {

// A number would lose the zero of a postal code, the plus of a telephone number, or the letter of 12E3.
inline constexpr const char* kCodePattern = R"(-?0\d.*|\+\d{7,}|\d+[eE]\d+)";

// SQL that gives NULL unless the text `value` is exactly one of `type`, which is not a string.
std::string ParseText(const std::string& value, const catalog::ColumnTypePB& type,
                      const catalog::CsvOptionsPB& options);

// SQL that gives NULL for the text that stands for it.
std::string PresentText(const std::string& value, const catalog::CsvOptionsPB& options);

// SQL that gives the column's value, or fails the statement. `file` gives the file's path.
std::string ConvertText(const std::string& value, const std::string& file, const catalog::ColumnPB& column,
                        const catalog::CsvOptionsPB& options);

// What to do about text that is not of `type`.
std::string AdviceFor(const catalog::ColumnTypePB& type);

// SQL that tells whether all of `value` but the spaces around it matches.
std::string Matches(const std::string& value, const std::string& pattern);

}  // namespace krpc::exec::files
