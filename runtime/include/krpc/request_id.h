#pragma once

#include <krpc/export.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <string>

namespace krpc {
namespace internal {
class RequestHistory;
}

// Identifies a request across its attempts, so that a method with `track_rpc_result` runs it only once.
struct RequestId {
  // Unique to the sender, and at most 256 bytes.
  std::string client_id{};
  // The same in every attempt at one request.
  int64_t seq_no = 0;
  // The sender's lowest unfinished seq_no. The server forgets the results below it.
  int64_t first_incomplete_seq_no = 0;
  // Raised for each attempt.
  int64_t attempt_no = 0;
  // Set by RequestTracker, and shared by the attempts. It keeps a retry from a server that cannot know of the attempt
  // before, such as one that has restarted. Clear it only if the service itself guards against that.
  std::shared_ptr<internal::RequestHistory> history{};
};

// Numbers the requests of one sender. Any thread may call any method.
class KRPC_EXPORT RequestTracker {
 public:
  // Picks a random client id.
  RequestTracker();

  // The id for the first attempt at a new request.
  RequestId NewRequest();

  // The id for the attempt after `previous`.
  RequestId NextAttempt(const RequestId& previous) const;

  // Call this when you will not send the request again, so that the server can forget its result.
  void Finish(const RequestId& id);

 private:
  const std::string client_id_;
  mutable std::mutex mutex_;
  int64_t next_seq_no_ = 0;
  std::set<int64_t> incomplete_;
};

}  // namespace krpc
