#pragma once

#include <krpc/request_id.h>
#include <krpc/server.h>

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace krpc::internal {

class InboundCall;

// Remembers which requests have run and what they returned, so that another attempt does not run them again.
// A request belongs to the user who sent it. Any thread may call it.
class ResultTracker {
 public:
  using Response = std::shared_ptr<const std::string>;

  enum class Verdict {
    kRun,     // The first attempt, or the first since a failure. Finish must follow.
    kJoined,  // An attempt is running, and its Finish will return this one.
    kStored,  // It has run, and here is its response.
    kStale,   // Whether it has run is no longer known.
    kFull,    // There is no room for another sender.
  };
  struct Admission {
    Verdict verdict;
    Response response{};
  };

  explicit ResultTracker(const ResultTrackerOptions& options) : options_(options) {}

  Admission Begin(const std::string& user, const RequestId& id, InboundCall* attempt, TimePoint now);

  // Stores `response`, or forgets the request if that is null. Gives the attempts that joined.
  std::vector<InboundCall*> Finish(const std::string& user, const RequestId& id, Response response, TimePoint now);

 private:
  using SenderKey = std::pair<std::string, std::string>;  // User and client id.
  struct Sender;

  struct StoredResult {
    Sender* sender;
    int64_t seq_no;
    TimePoint last_used;
    Response response;
  };
  using Results = std::list<StoredResult>;

  struct Record {
    bool running = true;
    std::vector<InboundCall*> joined;  // While running.
    Results::iterator stored;          // Afterwards.
  };

  struct Sender {
    SenderKey key;
    TimePoint last_heard;
    int64_t floor;  // Requests below this that have no record are stale.
    std::map<int64_t, Record> records{};
  };
  using Senders = std::list<Sender>;

  Sender* FindOrAddSender(SenderKey key, int64_t first_incomplete, TimePoint now);
  void DropAcknowledged(Sender& sender, int64_t first_incomplete);
  void Drop(Results::iterator result);
  void Expire(TimePoint now);

  const ResultTrackerOptions options_;

  std::mutex mutex_;  // Guards what follows.
  Senders senders_;   // Least recently heard first.
  std::map<SenderKey, Senders::iterator> senders_by_key_;
  Results results_;  // Least recently used first.
  size_t sender_bytes_ = 0;
  size_t result_bytes_ = 0;
};

}  // namespace krpc::internal
