// What CREATE EXTERNAL TABLE learns from the files. See docs/cluster/tables.md.
#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/status.h>

#include <stop_token>

namespace krpc::exec {

using DataFiles = google::protobuf::RepeatedPtrField<catalog::DataFilePB>;

// Fills in the format, columns and CSV options that `table` lacks, and checks its files against those that it has.
// It blocks.
Status InferColumns(catalog::TablePB* table, const DataFiles& data, const std::stop_token& stop);

}  // namespace krpc::exec
