// The traffic of a run, whichever system carries it.
#pragma once

#include <cstddef>

namespace krpc_bench {

enum class Method {
  kEcho,    // The reply is the request.
  kRecord,  // The same, with the request inside the nested message of record.h.
  kPut,     // The reply is the request's Digest.
  kGet,     // The request is empty, and the reply is MakePayload's bytes.
};

enum class Pattern {
  kSteady,
  kCompute,      // Each echo asks its handler to compute for 50 µs.
  kSleep,        // Each echo asks its handler to sleep for 1 ms.
  kSomeBlock,    // One echo in a hundred asks its handler to sleep for 10 ms, and only the others are timed.
  kIdle,         // Blocking callers keep their connections, and make no call in the measured time.
  kReconnect,    // A blocking caller opens a connection for each call.
  kBeside,       // One more caller, the bystander, makes small blocking echoes on the load's channel. Only it is timed.
  kBesideApart,  // The same on a channel of its own.
};

struct Load {
  bool has_bystander() const { return pattern == Pattern::kBeside || pattern == Pattern::kBesideApart; }

  Method method = Method::kEcho;
  Pattern pattern = Pattern::kSteady;
  size_t bytes = 64;
  int in_flight = 1;

  // Evenly spaced calls a second, which the lanes make in turn. With 0, a call starts when another ends.
  int rate = 0;
};

}  // namespace krpc_bench
