#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include <string>
#include <vector>

#include "duck/connection.h"

namespace krpc::exec::files {

// From `text`, a SELECT as CsvTextSql gives, finds how numbers and dates are written, and a type for each column that
// has none. Fails where either would be a guess. Gives whether each column has any value.
Result<std::vector<bool>> InferCsvTypes(Connection& connection, const std::string& text, char delimiter,
                                        catalog::TablePB* table);

}  // namespace krpc::exec::files
