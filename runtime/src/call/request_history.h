#pragma once

#include <krpc/status.h>

#include <cstdint>
#include <optional>

#include "base/mutex.h"

namespace krpc::internal {

// What the attempts at one exactly-once request have come to. A server knows only the requests that it has seen itself,
// so it is the client that must keep a retry from any other. Any thread may call it.
class RequestHistory {
 public:
  // One life of a server, and a time on its clock. Both are 0 for a server that does not tell them, such as Kudu's,
  // which is then known by its address alone.
  struct Place {
    uint64_t server_id = 0;
    uint64_t server_micros = 0;
    uint64_t endpoint_id = 0;  // See Peer.
  };

  // When the first attempt that may have run was sent, or 0 if there is none.
  uint64_t earlier_attempt_micros() const;

  // Where an attempt that may have run was sent, if there is one.
  std::optional<uint64_t> endpoint_id() const;

  // False if the attempt must not be sent, since an earlier one may have run elsewhere. Otherwise NoteOutcome follows.
  bool NoteSending(const Place& place);
  void NoteOutcome(const Status& outcome);

 private:
  mutable Mutex mutex_;
  std::optional<Place> first_ KRPC_GUARDED_BY(mutex_);
  int attempts_in_flight_ KRPC_GUARDED_BY(mutex_) = 0;
  bool in_doubt_ KRPC_GUARDED_BY(mutex_) = false;     // An attempt may have succeeded, so `first_` stays for good.
  bool saw_failure_ KRPC_GUARDED_BY(mutex_) = false;  // The last news was that the handler failed.
};

}  // namespace krpc::internal
