// The message of Method::kRecord.
#pragma once

#include "harness/lane.h"
#include "record.pb.h"

namespace krpc_bench {

// Always the same. It takes 1.7 KiB on protobuf's wire once its `data` has 64 bytes.
Record MakeRecord();

// Lane::End, after a check of every other field.
void EndRecord(Lane& lane, const Record& request, const Record& reply);

}  // namespace krpc_bench
