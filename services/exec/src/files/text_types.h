#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/result.h>

#include "duck/connection.h"

namespace krpc::exec::files {

// Finds how numbers and dates are written, and a type for each column that has values and no type. DuckDB's sniffer
// would take 12E3 for a number, round 9007199254740993, and guess at 01/02/2024: this fails rather than guess.
//
// The table `texts` has the sample: a file's `path`, the position `c` of a column, and a `text`.
Status InferTextTypes(Connection& connection, const std::string& delimiter, catalog::TablePB* table);

}  // namespace krpc::exec::files
