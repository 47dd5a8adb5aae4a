// Ids and statuses to and from their messages.
#pragma once

#include <krpc/common.pb.h>
#include <krpc/status.h>
#include <krpc/unique_id.h>

#include "base/transient.h"

namespace krpc::common {

void ToProto(const UniqueId& id, UniqueIdPB* message);
UniqueId FromProto(const UniqueIdPB& message);

// Both cut a very long text short. A code from a later version reads as RuntimeError.
void ToProto(const Status& status, StatusPB* message);
Status FromProto(const StatusPB& message);

using krpc::internal::IsTransient;

}  // namespace krpc::common
