#pragma once

#include <krpc/export.h>

#include <memory>
#include <utility>

#include "call/buffer.h"
#include "call/error.h"
#include "call/head.h"
#include "server/caller.h"

namespace krpc::internal {

class ServerCore;

// Decides whether one connection may bring in the body of a request. A wire asks before each bulk request, and whenever
// the memory budget is spent. Use it on the connection's loop.
class KRPC_EXPORT RequestRoom {
 public:
  enum class Verdict {
    kGranted,
    kReserved,  // Granted whatever the budget says, as it fits its method's reserved room.
    kWait,      // Stop reading, which slows the sender, and ask again after pause().
    kRefused,   // With refusal().
  };

  RequestRoom(ServerCore& server, const BufferPool& budget, Caller caller)
      : server_(server), budget_(budget), caller_(std::move(caller)) {}

  uint64_t caller_id() const { return caller_.id; }

  // `counted` of the request's `bytes` are in memory already.
  Verdict Ask(const RequestHead& head, size_t bytes, size_t counted, TimePoint now);

  Duration pause() const { return wait_->pause; }
  Error refusal() const;

 private:
  enum class Shortage { kNone, kMemory, kQueue };

  // It lasts until a request is let in, so that each of those behind one which waited in vain does not wait again.
  struct Wait {
    TimePoint began;
    TimePoint really_began;
    TimePoint last_asked;
    Duration pause;
    bool is_pausing = false;
  };

  Shortage FindShortage(const RequestHead& head, size_t bytes, size_t counted) const;

  ServerCore& server_;
  const BufferPool& budget_;
  const Caller caller_;
  Shortage shortage_ = Shortage::kNone;
  std::unique_ptr<Wait> wait_;
};

}  // namespace krpc::internal
