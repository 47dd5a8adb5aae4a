// What CREATE EXTERNAL TABLE learns from the files. See docs/tables.md.
#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/status.h>

#include <stop_token>

namespace krpc::exec {

// Fills in the format, columns and CSV options that `table` lacks, and checks the files against those that it has.
// It blocks.
Status InferColumns(catalog::TablePB* table, const std::stop_token& stop);

}  // namespace krpc::exec
