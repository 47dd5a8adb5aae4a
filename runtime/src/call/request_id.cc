#include <krpc/request_id.h>

#include <iomanip>
#include <random>
#include <sstream>

#include "call/request_history.h"

namespace krpc {
namespace {

std::string RandomClientId() {
  std::random_device random;
  std::ostringstream id;
  for (int word = 0; word < 4; ++word) id << std::hex << std::setw(8) << std::setfill('0') << random();
  return id.str();
}

}  // namespace

RequestTracker::RequestTracker() : client_id_(RandomClientId()) {}

RequestId RequestTracker::NewRequest() {
  const std::lock_guard lock(mutex_);
  const int64_t seq_no = next_seq_no_++;
  incomplete_.insert(incomplete_.end(), seq_no);
  return {client_id_, seq_no, *incomplete_.begin(), 0, std::make_shared<internal::RequestHistory>()};
}

RequestId RequestTracker::NextAttempt(const RequestId& previous) const {
  const std::lock_guard lock(mutex_);
  const int64_t first_incomplete = incomplete_.empty() ? next_seq_no_ : *incomplete_.begin();
  return {client_id_, previous.seq_no, first_incomplete, previous.attempt_no + 1, previous.history};
}

void RequestTracker::Finish(const RequestId& id) {
  const std::lock_guard lock(mutex_);
  incomplete_.erase(id.seq_no);
}

}  // namespace krpc
