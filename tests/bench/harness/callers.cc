// The threads that make a program's calls.

#include <algorithm>
#include <exception>
#include <latch>
#include <thread>
#include <vector>

#include "harness/program.h"

namespace krpc_bench {

void RunOnThreads(std::span<Lane> lanes, size_t threads, const std::function<void(std::span<Lane>)>& body) {
  threads = std::min(threads, lanes.size());
  std::latch all_started(1);  // The first threads would otherwise take the cores from the one that starts the rest.
  std::vector<std::jthread> running;
  for (size_t left = threads; left > 0; --left) {
    const std::span<Lane> share = lanes.first(lanes.size() / left);
    lanes = lanes.subspan(share.size());
    running.emplace_back([&body, &all_started, share] {
      all_started.wait();
      try {
        body(share);
      } catch (const std::exception& error) {
        Fail(error.what());
      }
    });
  }
  all_started.count_down();
}

void RunCallers(const Config& config, std::span<Lane> lanes, const std::function<void(Lane&)>& blocking,
                const std::function<void(std::span<Lane>)>& async) {
  const size_t shared = config.async ? config.in_flight : 0;
  const std::jthread in_flight([&] { RunOnThreads(lanes.first(shared), 1, async); });
  RunOnThreads(lanes.subspan(shared), lanes.size(), [&](std::span<Lane> own) { blocking(own.front()); });
}

void Pace(std::span<Lane> lanes, const std::function<void(Lane&)>& start) {
  for (size_t turn = 0, running = lanes.size(); running > 0; ++turn) {
    Lane& lane = lanes[turn % lanes.size()];
    lane.Begin() ? start(lane) : static_cast<void>(--running);
  }
}

}  // namespace krpc_bench
