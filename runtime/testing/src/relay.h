#pragma once

#include <krpc/address.h>
#include <krpc/io_threads.h>
#include <krpc/result.h>

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "relayed_connection.h"
#include "rule_book.h"
#include "unix_socket.h"

namespace krpc::testing::internal {

using krpc::internal::Doorbell;

// The thread that stands between callers and servers. Each caller's node gets an entrance of its own to each server,
// which is how the relay knows who is calling. Any thread may call any method.
class Relay {
 public:
  // `timers` must last until Stop, which must be called.
  Relay(IoThreads& timers, size_t max_held_bytes);
  void Stop();

  Status status() const;

  Address ServerAddress(const Address& name);
  Result<Address> EntranceAddress(const std::string& caller, const Address& name);

  std::shared_ptr<RuleState> Add(RuleState rule);
  void Remove(RuleState& rule);
  void RemoveAll();
  size_t HitsOf(const RuleState& rule) const;
  bool WaitForHits(const RuleState& rule, size_t count, Duration patience);
  size_t Disconnect(const Link& link);

 private:
  // Names a socket or a connection. None is used twice, so an event that comes late finds nothing.
  using Id = uint64_t;

  struct Entrance {
    Descriptor listener;
    Route route;
    Id server;
  };

  Status Start();
  void Run();
  void OnEvents(uint64_t token, uint32_t events);
  void Admit(Id entrance_id, const Entrance& entrance);
  Descriptor Dial(Id connection, Id server);
  void PumpConnections();
  void SetTimer(TimePoint due);
  void WakeAllConnections();
  Status AddToEpoll(const Descriptor& descriptor, Id id, Side side, uint32_t events) const;
  Result<Descriptor> Watch(Result<Descriptor> socket, Id id, Side side, uint32_t events);
  std::string SocketName(Id id) const { return name_prefix_ + std::to_string(id); }

  IoThreads& timers_;
  const size_t max_held_bytes_;
  const std::string name_prefix_;
  Descriptor epoll_;
  std::thread thread_;

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable pumped_;
  Status status_;
  bool stopped_ = false;
  std::shared_ptr<Doorbell> doorbell_;  // Shared with the timer.
  RuleBook rules_;

  Id last_id_ = 0;
  std::map<std::string, Id> servers_;                      // By "node:port".
  std::map<std::pair<std::string, Id>, Id> entrance_ids_;  // By caller and server.
  std::map<Id, Entrance> entrances_;
  std::map<Id, RelayedConnection> connections_;

  std::set<Id> ready_;
  std::map<Id, TimePoint> waiting_;
  Timer timer_;
  TimePoint timer_due_ = kNoDeadline;
  std::vector<char> scratch_;
};

}  // namespace krpc::testing::internal
