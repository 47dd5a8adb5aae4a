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
  bool is_one_way_stream() const { return stream && method != Method::kEcho; }
  // To read the clock for each small message would take longer than to send it.
  int messages_per_call() const { return is_one_way_stream() && bytes < 4096 ? 256 : 1; }

  Method method = Method::kEcho;
  Pattern pattern = Pattern::kSteady;
  size_t bytes = 64;
  int in_flight = 1;

  // Evenly spaced calls a second, which the lanes make in turn. With 0, a call starts when another ends.
  int rate = 0;

  // Each lane opens one stream. An echo sends a message and waits for it. A put or a get sends them one way, as fast as
  // they are taken, and a put ends with the count that arrived.
  bool stream = false;
};

}  // namespace krpc_bench
