// Ids and statuses to and from their messages.
#pragma once

#include <krpc/common.pb.h>
#include <krpc/status.h>
#include <krpc/unique_id.h>

namespace krpc::common {

void ToProto(const UniqueId& id, UniqueIdPB* message);
UniqueId FromProto(const UniqueIdPB& message);

// Both cut a very long text short. A code from a later version reads as RuntimeError.
void ToProto(const Status& status, StatusPB* message);
Status FromProto(const StatusPB& message);

// Whether a call that failed so may succeed if it is sent again: a network error, a time-out, or a server that is
// busy, starting or stopping.
bool IsTransient(const Status& call_status);

}  // namespace krpc::common
