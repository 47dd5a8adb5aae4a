#include "catalog/change_log.h"

#include <utility>

#include "common/wire.h"

namespace krpc::catalog {

VersionPB ChangeLog::version() const {
  const std::lock_guard lock(mutex_);
  return VersionLocked();
}

void ChangeLog::Publish(ChangesPB* changes) {
  std::map<uint64_t, Watcher> woken;
  {
    const std::lock_guard lock(mutex_);
    for (const InvalidationPB& invalidation : changes->invalidations()) {
      latest_.push_back(invalidation);
      ++number_;
      if (latest_.size() > max_changes_) latest_.pop_front();
    }
    *changes->mutable_version() = VersionLocked();
    if (!changes->invalidations().empty()) woken.swap(watchers_);
  }
  for (const auto& [ticket, watcher] : woken) watcher(*changes);
}

std::optional<uint64_t> ChangeLog::Watch(const VersionPB& known, Watcher watcher) {
  std::unique_lock lock(mutex_);
  const uint64_t ticket = next_ticket_++;
  if (ChangesPB changes = AfterLocked(known); !changes.invalidations().empty()) {
    lock.unlock();
    watcher(std::move(changes));
    return ticket;
  }
  if (watchers_.size() >= max_watchers_) return std::nullopt;
  watchers_.emplace(ticket, std::move(watcher));
  return ticket;
}

void ChangeLog::Release(uint64_t ticket) {
  std::unique_lock lock(mutex_);
  const auto released = watchers_.extract(ticket);
  if (released.empty()) return;
  ChangesPB nothing;
  *nothing.mutable_version() = VersionLocked();
  lock.unlock();
  released.mapped()(std::move(nothing));
}

VersionPB ChangeLog::VersionLocked() const {
  VersionPB version;
  common::ToProto(service_id_, version.mutable_service_id());
  version.set_number(number_);
  return version;
}

ChangesPB ChangeLog::AfterLocked(const VersionPB& known) const {
  ChangesPB changes;
  *changes.mutable_version() = VersionLocked();
  const bool remembered = common::FromProto(known.service_id()) == service_id_ && known.number() <= number_ &&
                          known.number() >= number_ - std::ssize(latest_);
  if (remembered) {
    changes.mutable_invalidations()->Add(latest_.end() - (number_ - known.number()), latest_.end());
  } else {
    changes.add_invalidations();  // Of everything.
  }
  return changes;
}

}  // namespace krpc::catalog
