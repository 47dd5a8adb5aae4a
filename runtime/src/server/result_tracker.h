#pragma once

#include <krpc/metadata.h>
#include <krpc/request_id.h>
#include <krpc/server.h>
#include <krpc/sidecar.h>

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "call/error.h"
#include "server/forgotten_senders.h"

namespace krpc::internal {

class InboundCall;

// Remembers which requests have run and what they answered, so that another attempt does not run them again. What it
// has to forget makes a retry stale, and never runs it twice. A request belongs to the user who sent it.
// Any thread may call it.
class ResultTracker {
 public:
  struct Answer {
    std::string body{};
    Error error{};  // In place of the body.
    std::vector<Sidecar> sidecars{};
    bool handler_failed = false;  // Not so if it succeeded with an answer that could not be sent.
    std::vector<MetadataEntry> metadata{};
  };

  struct Attempt {
    RequestId id;
    // See wire::RequestHeader. Unset if the client cannot tell, and then any attempt but the first may follow a run.
    std::optional<uint64_t> earlier_attempt_micros{};
  };

  enum class Verdict {
    kRun,     // Finish must follow.
    kJoined,  // An attempt is running, and its Finish will return this one.
    kStored,  // It has run, and here is its answer.
    kStale,   // Whether it has run is no longer known.
  };
  struct Admission {
    Verdict verdict;
    std::shared_ptr<const Answer> answer{};
  };

  ResultTracker(const ResultTrackerOptions& options, TimePoint now);

  // For wire::Terms.
  uint64_t id() const { return id_; }
  uint64_t MicrosAt(TimePoint now) const;

  Admission Begin(const std::string& user, const Attempt& attempt, InboundCall* call, TimePoint now);

  // Stores `answer`, or forgets the request if that is null. Gives the calls that joined.
  std::vector<InboundCall*> Finish(const std::string& user, const RequestId& id, std::shared_ptr<const Answer> answer,
                                   TimePoint now);

 private:
  using SenderKey = std::pair<std::string, std::string>;  // User and client id.
  struct Sender;

  struct StoredResult {
    Sender* sender;
    int64_t seq_no;
    TimePoint last_used;
    std::shared_ptr<const Answer> answer;
  };
  using Results = std::list<StoredResult>;

  struct Record {
    bool running = false;
    int64_t last_attempt_no = INT64_MIN;
    std::vector<InboundCall*> joined;  // While running.
    Results::iterator stored;          // Afterwards.
  };

  struct Sender {
    SenderKey key;
    TimePoint last_heard;
    // Requests below this that have no record are stale.
    int64_t floor;
    // This may be a sender that was forgotten. If so, it was last heard no later than this.
    uint64_t forgotten_until_micros;
    // For a client that cannot tell the time of its attempts: retries below this may be from before it was forgotten.
    int64_t forgotten_below;
    std::map<int64_t, Record> records{};
    // Requests above the floor whose results have been dropped, as ranges from first to last. Raising the floor instead
    // would also catch an earlier request that has yet to run.
    std::map<int64_t, int64_t> dropped{};
    size_t running = 0;
  };
  using Senders = std::list<Sender>;

  static bool MayHaveRun(const Sender& sender, const Attempt& attempt);

  Sender& FindOrAddSender(SenderKey key, int64_t first_incomplete, TimePoint now) KRPC_REQUIRES(mutex_);
  void DropAcknowledged(Sender& sender, int64_t first_incomplete) KRPC_REQUIRES(mutex_);
  void RaiseFloorOverFirstRange(Sender& sender) KRPC_REQUIRES(mutex_);
  void NoteDropped(Sender& sender, int64_t seq_no) KRPC_REQUIRES(mutex_);
  // Leaves its record.
  void Release(Results::iterator result) KRPC_REQUIRES(mutex_);
  void Expire(TimePoint now) KRPC_REQUIRES(mutex_);
  void Forget(Senders::iterator sender, TimePoint now) KRPC_REQUIRES(mutex_);

  const ResultTrackerOptions options_;
  const uint64_t id_;
  const TimePoint started_;

  Mutex mutex_;
  Senders senders_ KRPC_GUARDED_BY(mutex_);  // Least recently heard first.
  std::map<SenderKey, Senders::iterator> senders_by_key_ KRPC_GUARDED_BY(mutex_);
  Results results_ KRPC_GUARDED_BY(mutex_);  // Least recently used first.
  size_t sender_bytes_ KRPC_GUARDED_BY(mutex_) = 0;
  size_t result_bytes_ KRPC_GUARDED_BY(mutex_) = 0;
  std::optional<TimePoint> forgotten_until_
      KRPC_GUARDED_BY(mutex_);  // When any sender that has been forgotten was last heard.
  ForgottenSenders forgotten_early_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace krpc::internal
