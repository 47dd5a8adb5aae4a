#include "server/request_room.h"

#include <algorithm>

#include "base/time.h"
#include "server/server_core.h"

namespace krpc::internal {
namespace {

// Memory that handlers hold may never come back, and the caller should hear so while it can still try elsewhere.
constexpr Duration kLongestWait = std::chrono::seconds(5);

constexpr Duration kFirstPause = std::chrono::milliseconds(1);
constexpr Duration kLongestPause = std::chrono::milliseconds(16);

}  // namespace

RequestRoom::Shortage RequestRoom::FindShortage(const RequestHead& head, size_t bytes, size_t counted) const {
  if (budget_.budget_spent(bytes, counted)) return Shortage::kMemory;
  if (bytes < kBulkBytes) return Shortage::kNone;
  const size_t in_use = caller_.lanes != nullptr ? caller_.lanes->bytes_in_use() : budget_.bytes_in_use();
  const size_t others = in_use - std::min(in_use, counted);
  if (others >= budget_.budget()) return Shortage::kMemory;
  // Each caller may bring one call, so those who have filled the queue do not keep the rest out.
  const HostedMethod* const method = others >= kBulkBytes ? server_.FindMethod(head) : nullptr;
  return method != nullptr && method->host->pool().is_full_of_bulk() ? Shortage::kQueue : Shortage::kNone;
}

RequestRoom::Verdict RequestRoom::Ask(const RequestHead& head, size_t bytes, size_t counted, TimePoint now) {
  shortage_ = FindShortage(head, bytes, counted);
  if (shortage_ == Shortage::kNone || server_.HasReservedRoom(head, bytes)) {
    wait_.reset();
    return shortage_ == Shortage::kNone ? Verdict::kGranted : Verdict::kReserved;
  }
  // Small calls share their lane with the cancels and the calls that would free memory, so they never hold it up.
  if (bytes < kBulkBytes || server_.state() != ServerState::kServing) return Verdict::kRefused;

  if (!wait_ || (!wait_->is_pausing && now - wait_->last_asked > kLongestWait)) {
    wait_ = std::make_unique<Wait>(Wait{now, RealNow(), now, kFirstPause / 2});
  }
  wait_->last_asked = now;
  wait_->pause = std::min(2 * wait_->pause, kLongestPause);
  const Duration waited = std::max(now - wait_->began, RealNow() - wait_->really_began);
  wait_->is_pausing =
      waited < std::min(kLongestWait, head.deadline == kNoDeadline ? kNoTimeout : (head.deadline - now) / 2);
  return wait_->is_pausing ? Verdict::kWait : Verdict::kRefused;
}

Error RequestRoom::refusal() const {
  return MakeError(
      RpcErrorCode::kServerTooBusy,
      Status::ServiceUnavailable(shortage_ == Shortage::kQueue
                                     ? "the service's queue is full (ServiceOptions::max_queued_bytes)"
                                     : "the server's memory, or this caller's share, is spent "
                                       "(ServerOptions::max_memory_bytes, max_memory_bytes_per_connection)"));
}

}  // namespace krpc::internal
