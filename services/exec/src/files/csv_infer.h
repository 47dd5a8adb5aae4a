#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/status.h>

#include <string>
#include <vector>

#include "duck/connection.h"
#include "files/scan.h"

namespace krpc::exec::files {

// Gives `table` the files' columns if it has none, and the options that the values leave in no doubt. Checks each
// file's header, and a sample of the rows.
Status InferCsv(Connection& connection, const std::vector<std::string>& paths, const ScanOptions& options,
                catalog::TablePB* table);

}  // namespace krpc::exec::files
