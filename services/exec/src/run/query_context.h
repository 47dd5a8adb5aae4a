#pragma once

#include <krpc/exchange/filter_manager.h>

#include <cstddef>
#include <stop_token>
#include <string>
#include <vector>

#include "duck/database.h"
#include "run/memory_shares.h"
#include "run/resources.h"
#include "schedule/layout.h"

namespace krpc::exec {

// What a query's instances on one host share. It outlives them.
struct QueryContext {
  Resources& resources;
  const Layout& layout;
  const exchange::QueryFilters& filters;
  const std::vector<exchange::FilterRoute>& filter_routes;
  Database& database;
  std::string scratch_folder;
  MemoryShares memory;
  std::stop_token stop;
};

}  // namespace krpc::exec
