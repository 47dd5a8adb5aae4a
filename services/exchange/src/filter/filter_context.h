#pragma once

#include <krpc/exchange/filter_manager.h>

#include <atomic>
#include <memory>

#include "common/environment.h"

namespace krpc::exchange::internal {

// What all the parts of one filter manager use. Any thread may use it.
struct FilterContext {
  FilterContext(const FilterOptions& filter_options, std::shared_ptr<IoThreads> threads)
      : options(filter_options), io_threads(std::move(threads)), environment(common::Environment::On(io_threads)) {}

  // False if they do not fit.
  bool Reserve(size_t bytes) {
    size_t before = reserved_bytes;
    do {
      if (bytes > options.max_memory_bytes - before) return false;
    } while (!reserved_bytes.compare_exchange_weak(before, before + bytes));
    return true;
  }

  const FilterOptions options;
  const std::shared_ptr<IoThreads> io_threads;
  const std::shared_ptr<common::Environment> environment;

  // As in FilterStats.
  std::atomic<size_t> reserved_bytes = 0;
  std::atomic<uint64_t> sent = 0;
  std::atomic<uint64_t> sent_bytes = 0;
  std::atomic<uint64_t> undelivered = 0;
  std::atomic<uint64_t> unreadable = 0;
  std::atomic<uint64_t> too_large = 0;
};

}  // namespace krpc::exchange::internal
