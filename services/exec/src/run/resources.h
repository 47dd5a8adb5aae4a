#pragma once

#include <krpc/exchange/filter_manager.h>
#include <krpc/exchange/stream_manager.h>

#include <string>
#include <vector>

#include "run/engine_stats.h"
#include "run/spare_database.h"

namespace krpc::exec {

// What all of an engine's queries share.
struct Resources {
  exchange::StreamManager& streams;
  exchange::FilterManager& filters;
  std::string scratch_dir{};
  std::vector<std::string> secret_files{};
  int cores = 1;
  SpareDatabase spare{};
  SharedStats stats{};
};

}  // namespace krpc::exec
