#include "server/session_list.h"

#include <algorithm>

#include "server/session.h"

namespace krpc::internal {
namespace {

// So that a flood of newcomers cannot make each a search of the whole list. The next goes on where this one stopped.
constexpr size_t kSessionsToLookAt = 1024;

}  // namespace

bool SessionList::MakeRoom(TimePoint now) {
  const size_t count = size();
  // Those that have been asked to leave are still here for a moment.
  return count < most_ || (count / 2 < most_ && CloseAnIdleOne(now));
}

bool SessionList::CloseAnIdleOne(TimePoint now) {
  const MutexLock lock(mutex_);
  for (size_t left = std::min(sessions_.size(), kSessionsToLookAt); left > 0; --left) {
    sessions_.splice(sessions_.end(), sessions_, sessions_.begin());
    if (sessions_.back()->EvictIfIdle(now)) return true;
  }
  return false;
}

void SessionList::Add(const std::shared_ptr<Session>& session) {
  Sessions added{session};
  const MutexLock lock(mutex_);
  places_.emplace(session.get(), added.begin());
  sessions_.splice(sessions_.end(), added);
}

void SessionList::Remove(const Session& session) {
  Sessions removed;
  const MutexLock lock(mutex_);
  if (const auto place = places_.extract(&session)) removed.splice(removed.end(), sessions_, place.mapped());
}

size_t SessionList::size() const {
  const MutexLock lock(mutex_);
  return sessions_.size();
}

std::vector<std::shared_ptr<Session>> SessionList::All() const {
  const MutexLock lock(mutex_);
  return {sessions_.begin(), sessions_.end()};
}

std::shared_ptr<const Address> SessionList::ShareLocalAddress(Address address) {
  const MutexLock lock(mutex_);
  if (last_local_address_ == nullptr || *last_local_address_ != address) {
    last_local_address_ = std::make_shared<const Address>(std::move(address));
  }
  return last_local_address_;
}

Caller SessionList::JoinCaller(const std::string& user, uint64_t claimed_id,
                               const std::shared_ptr<BufferPool>& budget) {
  const MutexLock lock(callers_mutex_);
  if (claimed_id == 0) return {++last_caller_id_};
  if (callers_.size() > 2 * callers_after_sweep_) {
    std::erase_if(callers_, [](const auto& entry) { return entry.second.expired(); });
    callers_after_sweep_ = callers_.size();
  }
  // With the user, so that nobody can use up another's share by guessing its id.
  std::weak_ptr<CallerLanes>& known = callers_[{claimed_id, user}];
  std::shared_ptr<CallerLanes> lanes = known.lock();
  if (lanes == nullptr || !lanes->Join(budget)) {
    known = lanes = std::make_shared<CallerLanes>(++last_caller_id_);
    lanes->Join(budget);
  }
  return {lanes->id(), lanes};
}

}  // namespace krpc::internal
