#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "server/caller.h"

namespace krpc::internal {

class Session;

// Owns the open sessions of one server, and knows which are lanes of one caller. Any thread may call it.
class SessionList {
 public:
  explicit SessionList(size_t most) : most_(most) {}

  // For a connection that has just been accepted. At the limit, it has an idle one closed. False if there is none.
  bool MakeRoom(TimePoint now);
  // False if none has been idle for long enough.
  bool CloseAnIdleOne(TimePoint now);

  void Add(const std::shared_ptr<Session>& session);
  void Remove(const Session& session);

  size_t size() const;
  std::vector<std::shared_ptr<Session>> All() const;

  // Most sessions have the same as the one before, and can do without a copy.
  std::shared_ptr<const Address> ShareLocalAddress(Address address);

  // `claimed_id` is 0 if the peer gave none.
  Caller JoinCaller(const std::string& user, uint64_t claimed_id, const std::shared_ptr<BufferPool>& budget);

 private:
  using Sessions = std::list<std::shared_ptr<Session>>;
  using CallerKey = std::pair<uint64_t, std::string>;

  const size_t most_;

  mutable Mutex mutex_;
  Sessions sessions_ KRPC_GUARDED_BY(mutex_);  // Those that were looked at longest ago are first.
  std::unordered_map<const Session*, Sessions::iterator> places_ KRPC_GUARDED_BY(mutex_);
  std::shared_ptr<const Address> last_local_address_ KRPC_GUARDED_BY(mutex_);

  Mutex callers_mutex_;
  std::map<CallerKey, std::weak_ptr<CallerLanes>> callers_ KRPC_GUARDED_BY(callers_mutex_);
  size_t callers_after_sweep_ KRPC_GUARDED_BY(callers_mutex_) = 0;
  uint64_t last_caller_id_ KRPC_GUARDED_BY(callers_mutex_) = 0;
};

}  // namespace krpc::internal
