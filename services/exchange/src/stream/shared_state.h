#pragma once

#include <krpc/exchange/stream_manager.h>
#include <krpc/io_threads.h>

#include <atomic>
#include <memory>

#include "common/environment.h"

namespace krpc::exchange::internal {

// What all the parts of one stream manager use.
struct SharedState {
  TimePoint Now() const { return io_threads->Now(); }
  // A call that is lost on a connection that stays open is sent again in good time.
  Duration call_timeout() const { return options.silence_timeout / 2; }

  const StreamOptions options;
  const std::shared_ptr<IoThreads> io_threads;
  const std::shared_ptr<common::Environment> environment = common::Environment::On(io_threads);
  // Apart, because batches count in it for as long as they live.
  const std::shared_ptr<std::atomic<size_t>> uncopied_bytes = std::make_shared<std::atomic<size_t>>(0);
};

// Random, and not 0.
inline uint64_t NewToken() { return UniqueId::Random().low | 1; }

}  // namespace krpc::exchange::internal
