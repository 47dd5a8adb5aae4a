#pragma once

#include <google/protobuf/arena.h>
#include <krpc/interceptor.h>
#include <krpc/rpc_context.h>

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "base/recycling.h"
#include "framing/frame_writer.h"
#include "framing/payload.h"
#include "krpc/wire.pb.h"
#include "server/caller_watch.h"
#include "server/hosted_method.h"
#include "server/request_memory.h"
#include "server/result_tracker.h"

namespace krpc::internal {

class ServerConnection;

// A call on a server, from its arrival until its handler has returned and it has been answered. It owns itself, as a
// handler may hold nothing but a raw pointer. Whoever has it before that must call Run or Refuse.
class InboundCall final : public RpcContext {
 public:
  InboundCall(std::shared_ptr<ServerConnection> connection, HostedMethod& method, const wire::RequestHeader& header,
              Payload&& request, TimePoint received);

  static void* operator new(size_t size) { return Recycler::Take(size); }
  static void operator delete(void* call) { Recycler::Return(call, sizeof(InboundCall)); }

  // The server whose handler is running on this thread, or null.
  static const void* ServerOfThisThread();

  ServerConnection& connection() const { return *connection_; }
  HostedMethod& method() const { return method_; }
  CallerWatch& caller() const { return caller_; }
  size_t size() const { return request_.size(); }
  bool answered() const { return answer_claimed_; }

  // What the request counts against the memory budget now, parsed or not. Any thread may call it.
  size_t bytes_counted() const { return memory_.bytes_counted(); }

  // Logs the exception that is being handled, and gives the status for the caller, which leaves its text out.
  Status ReportException() const;

  // Runs the handler unless something stands in the way, and gives the time after. `loop_writes` leaves the writing of
  // the answer to the connection's loop.
  TimePoint Run(TimePoint now, bool loop_writes);

  void Refuse(RpcErrorCode code, const Status& reason);

  // On the loop. When its caller stopped waiting, or will. kNoDeadline unless its handler has returned without
  // answering.
  TimePoint UnwantedSince() const;

  // For a call that has been unwanted for a while, and that the handler has probably forgotten. It cannot be freed, as
  // the handler may still have a pointer. So it counts against its own method from now on, and keeps no other out.
  // True if it is no longer to count as open either. A handle is a promise to answer, so a drain still waits for that.
  bool AbandonLocked(TimePoint now);

  // Under ServerConnection::LockCalls, as is the one above.
  ServerStats::Call DescribeLocked() const;

 private:
  friend class krpc::CallHandle;
  friend class krpc::RpcContext;

  enum class Outcome { kSuccess, kSuccessNotStored, kError };

  ~InboundCall() { SetAbandonedBytes(0); }

  void Handle();
  bool MayOverdrawBudget() const;
  // Each of these is false if the call has been dealt with.
  bool ParseRequest();
  bool Intercept();
  bool Authorize();
  bool BeginTracking();

  // True for the first to ask, who must then call Answer.
  bool ClaimAnswer() { return !answer_claimed_.exchange(true); }
  void Respond(Outcome outcome, MessageRef body);
  void FailIfUnanswered(RpcErrorCode code, const Status& reason);
  void Answer(Outcome outcome, MessageRef body);
  // `is_error` says what was sent, which may be a failure to send the handler's `outcome`.
  void FinishTracking(Outcome outcome, bool is_error, MessageRef body, std::span<const Sidecar> sidecars);
  void RespondAsBefore(const ResultTracker::Answer& answer);

  void DropSidecars();
  // Counts this much against the method, in place of what was before, and takes what it can of it off the budget.
  void SetAbandonedBytes(size_t bytes);

  // In server_stats.cc.
  void Measure(TimePoint now, size_t response_bytes, const Status& outcome);
  void AddTraceLine(std::string_view line) const;

  // Called twice: when the handler has returned, and when the call has been answered.
  void Settle();
  void DropReference();

  const std::shared_ptr<ServerConnection> connection_;
  HostedMethod& method_;
  const int32_t call_id_;
  const TimePoint received_;
  const TimePoint deadline_;
  std::unique_ptr<const ResultTracker::Attempt> attempt_;  // Null unless the caller sent a request id.
  std::vector<MetadataEntry> metadata_;
  const size_t request_bytes_;
  Payload request_;
  RequestMemory memory_{request_};  // The connection keeps the pool alive.
  mutable CallTrace trace_;         // Under ServerConnection::LockCalls.
  mutable CallerWatch caller_;
  std::vector<CallObserver> observers_;
  std::vector<Sidecar> response_sidecars_;
  bool loop_writes_ = true;
  bool tracked_ = false;
  bool joined_ = false;  // It waits for another attempt's answer.
  // Under ServerConnection::LockCalls, until the call is answered.
  bool counts_as_open_ = true;
  size_t abandoned_bytes_ = 0;
  size_t bytes_off_budget_ = 0;

  std::atomic<bool> answer_claimed_ = false;
  std::atomic<bool> handle_taken_ = false;
  std::atomic<bool> returned_unanswered_ = false;
  std::atomic<int> unsettled_ = 2;
  std::atomic<int> references_ = 1;  // One until it is settled, and one for a handle.
  std::atomic<TimePoint> started_ = kNoDeadline;
  std::atomic<Duration> time_writing_ = Duration::zero();

  // Small messages need no allocation of their own.
  alignas(std::max_align_t) std::array<char, 512> arena_block_;
  google::protobuf::Arena arena_;
  google::protobuf::MessageLite* request_message_ = nullptr;
  google::protobuf::MessageLite* response_message_ = nullptr;
};

}  // namespace krpc::internal
