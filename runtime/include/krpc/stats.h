// What Server::GetStats and Client::GetStats give: plain copies, taken while calls go on, so two numbers may be a few
// calls apart. Users' names and errors' texts come from peers: escape them before you show them.
#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/remote_user.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace krpc {

struct KRPC_EXPORT TimeHistogram {
  using Micros = std::chrono::microseconds;

  // The longest time in each bucket. One more bucket has the rest. A later release may have other buckets.
  static constexpr std::array kBounds = {Micros(10),        Micros(25),        Micros(50),         Micros(100),
                                         Micros(250),       Micros(500),       Micros(1'000),      Micros(2'500),
                                         Micros(5'000),     Micros(10'000),    Micros(25'000),     Micros(50'000),
                                         Micros(100'000),   Micros(250'000),   Micros(500'000),    Micros(1'000'000),
                                         Micros(2'500'000), Micros(5'000'000), Micros(10'000'000), Micros(30'000'000),
                                         Micros(60'000'000)};

  static size_t BucketOf(TimeLimit time);

  void Add(TimeLimit time);
  uint64_t count() const;

  // The bound of the bucket that holds a quantile, such as 0.99. It is kNoTimeout for the last, and 0 if all are empty.
  Duration QuantileBound(double quantile) const;

  std::array<uint64_t, kBounds.size() + 1> counts{};
  std::chrono::duration<double> sum{};
};

// The calls of one method that have ended.
struct MethodStats {
  // The service and method name of calls that have no row of their own.
  static constexpr const char* kOther = "(other)";

  std::string service{};
  std::string method{};

  // Those that failed included.
  uint64_t calls = 0;

  // By kind, such as "application" or "timed_out". docs/rpc/monitoring.md lists them.
  std::map<std::string, uint64_t> errors{};
  std::string last_error{};

  // Messages and sidecars, without headers.
  uint64_t request_bytes = 0;
  uint64_t response_bytes = 0;
};

struct ServerStats {
  struct Method : MethodStats {
    size_t calls_in_flight = 0;
    // From a call's arrival until it leaves the queue, to run or to be refused.
    TimeHistogram queue_time{};
    // From then until its answer, for the calls that ran.
    TimeHistogram handler_time{};
  };

  struct Connection {
    Address remote_address{};
    TimePoint opened{};
    // Absent while it negotiates.
    std::optional<RemoteUser> user{};
    bool encrypted = false;
    uint64_t calls = 0;
    size_t calls_in_flight = 0;
    size_t unsent_bytes = 0;
  };

  struct TraceLine {
    TimePoint time{};
    std::string text{};
  };

  // The messages that a stream's handler has read and written.
  struct Messages {
    uint64_t read = 0;
    uint64_t written = 0;
  };

  struct Call {
    std::string service{};
    std::string method{};
    Address remote_address{};
    std::string user{};
    size_t request_bytes = 0;
    TimePoint received{};
    TimePoint deadline = kNoDeadline;
    // Absent until it happens. A call that is refused in the queue never starts.
    std::optional<TimePoint> started{};
    std::optional<TimePoint> answered{};
    // Empty unless it was answered with one.
    std::string error{};
    // From RpcContext::Trace. A long trace loses its middle, and a line there says how much.
    std::vector<TraceLine> trace{};
    // Absent unless it is a stream.
    std::optional<Messages> messages{};
  };

  // On the clock of the server's I/O threads, as all the times here are.
  TimePoint taken{};

  size_t connection_count = 0;
  // Calls that are unanswered or whose handlers have not returned, even if their connections have closed.
  size_t open_calls = 0;
  // Requests and unsent answers, each of which has a budget of ServerOptions::max_memory_bytes.
  size_t memory_bytes = 0;

  // The oldest first. The calls are the unanswered ones of open connections.
  std::vector<Connection> connections{};
  std::vector<Call> calls_in_flight{};

  // These two are empty without ServerOptions::collect_metrics.
  // Every method by name, and then kOther for calls that named none of them or came before Start.
  std::vector<Method> methods{};
  // The newest first.
  std::vector<Call> slow_calls{};
};

struct ClientStats {
  // A call counts once, however often it was retried.
  struct Method : MethodStats {
    TimeHistogram latency{};
  };

  struct Connection {
    Address address{};
    std::string plane{};
    // False while it connects and negotiates.
    bool established = false;
    bool encrypted = false;
    size_t calls_in_flight = 0;
    size_t unsent_bytes = 0;
    // "lz4" or "zstd", or empty unless both sides have the codec.
    std::string compression{};
  };

  // One of the addresses of a list or a name.
  struct Destination {
    enum class State { kIdle, kConnecting, kConnected, kSetAside };

    // As the proxy was given it, or numeric if it is one of several that a name has.
    Address address{};
    std::string plane{};
    State state = State::kIdle;
    size_t calls_in_flight = 0;
    // Of connections, and of calls for reasons that may pass, such as a time-out.
    uint64_t failures = 0;
    std::string last_error{};
  };

  size_t connection_count = 0;
  size_t calls_in_flight = 0;

  // By address.
  std::vector<Connection> connections{};

  // Empty without ClientOptions::collect_metrics. The methods that were called, by name. All after the first 512 share
  // kOther.
  std::vector<Method> methods{};

  // All of them, by address and plane.
  std::vector<Destination> destinations{};
};

// "idle", "connecting", "connected" or "set_aside".
KRPC_EXPORT std::string_view ToString(ClientStats::Destination::State state);

}  // namespace krpc
