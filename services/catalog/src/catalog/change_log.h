#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/unique_id.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

namespace krpc::catalog {

// How long the service holds a WatchChanges that has nothing to tell. It is short, so that a client soon notices a
// lost reply, and a server drains quickly.
inline constexpr std::chrono::seconds kWatchHold{1};

// Numbers the changes of one life of the catalog, remembers the latest, and tells those who wait for them. Any thread
// may call any method.
class ChangeLog {
 public:
  // Runs once, under no lock, inside Watch, Publish or Release.
  using Watcher = std::function<void(ChangesPB)>;

  explicit ChangeLog(size_t max_changes = 10'000, size_t max_watchers = 10'000)
      : max_changes_(max_changes), max_watchers_(max_watchers) {}

  const UniqueId& service_id() const { return service_id_; }
  VersionPB version() const;

  // Records the invalidations in `changes`, and gives it the version that has them.
  void Publish(ChangesPB* changes);

  // Gives `watcher` what came after `known`, as soon as there is any. Returns a ticket, or none if too many wait.
  std::optional<uint64_t> Watch(const VersionPB& known, Watcher watcher);

  // Tells the watcher, if it still waits, that nothing has changed.
  void Release(uint64_t ticket);

 private:
  VersionPB VersionLocked() const;
  ChangesPB AfterLocked(const VersionPB& known) const;

  const size_t max_changes_;
  const size_t max_watchers_;
  const UniqueId service_id_ = UniqueId::Random();

  mutable std::mutex mutex_;
  int64_t number_ = 0;
  std::deque<InvalidationPB> latest_;  // The last has `number_`.
  uint64_t next_ticket_ = 0;
  std::map<uint64_t, Watcher> watchers_;  // All know `number_`.
};

}  // namespace krpc::catalog
