#pragma once

#include <krpc/stats.h>
#include <krpc/status_table.h>

#include <vector>

namespace krpc::internal {

std::vector<StatusTable> RpczTables(const ServerStats& stats);
std::vector<StatusTable> RpczTables(const ClientStats& stats);

}  // namespace krpc::internal
