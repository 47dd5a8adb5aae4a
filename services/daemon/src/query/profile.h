// Sums up what a query's instances have reported.
#pragma once

#include <krpc/control/query.h>
#include <krpc/daemon/sql_service.pb.h>

#include <vector>

#include "schedule/layout.h"

namespace krpc::daemon {

ProgressPB ProgressOf(const std::vector<control::HostProgress>& hosts);

ProfilePB ProfileOf(const exec::Layout& layout, const std::vector<control::HostProgress>& hosts);

}  // namespace krpc::daemon
