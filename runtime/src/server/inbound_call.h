#pragma once

#include <google/protobuf/arena.h>
#include <krpc/interceptor.h>
#include <krpc/rpc_context.h>

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "base/recycling.h"
#include "call/head.h"
#include "call/payload.h"
#include "call/responder.h"
#include "server/caller_watch.h"
#include "server/drain.h"
#include "server/hosted_method.h"
#include "server/request_memory.h"
#include "server/result_tracker.h"
#include "server/server_stream.h"

namespace krpc::internal {

class Session;

// A call on a server, from its arrival until its handler has returned and it has been answered. It owns itself, as a
// handler may hold nothing but a raw pointer. Whoever has it before that must call Run or Refuse, which do not throw.
class InboundCall final : public RpcContext {
 public:
  static InboundCall* Create(std::shared_ptr<Session> session, HostedMethod& method, int32_t call_id,
                             const RequestHead& head, Payload&& request, TimePoint received, OpenCall&& counted);

  Session& session() const { return *session_; }
  int32_t call_id() const { return call_id_; }
  HostedMethod& method() const { return method_; }
  CallerWatch& caller() const { return caller_; }
  // Null for a unary call.
  const std::shared_ptr<ServerStream>& stream() const { return stream_; }
  size_t size() const { return request_.size(); }
  bool answered() const { return answer_claimed_; }

  // What the request counts against the memory budget now, parsed or not. Any thread may call it.
  size_t bytes_counted() const { return memory_.bytes_counted(); }

  // Logs the exception that is being handled, and gives the status for the caller, which leaves its text out.
  Status ReportException() const;

  // Once, on arrival, if its service has queue hooks. False if they refused it, which has dealt with it.
  bool PassQueueHook();

  // Runs the handler unless something stands in the way, and gives the time after. If `more_follow`, its answer may
  // wait to be written with theirs.
  TimePoint Run(TimePoint now, bool more_follow);

  // As ServiceUnavailable.
  void Refuse(RpcErrorCode code, const char* why);

  // On the loop. When its caller stopped waiting, or will. kNoDeadline unless its handler has returned without
  // answering.
  TimePoint UnwantedSince() const;

  // For a call that has been unwanted for a while, and that the handler has probably forgotten. It cannot be freed, as
  // the handler may still have a pointer. So it counts against its own method from now on, and keeps no other out.
  // It also gives up counting as open, unless it has a handle. That is a promise to answer, which a drain waits for.
  OpenCall Abandon(TimePoint now);

  ServerStats::Call Describe() const;

 private:
  friend class CallList;
  friend class ParkedCalls;
  friend class krpc::CallHandle;
  friend class krpc::RpcContext;

  InboundCall(std::shared_ptr<Session> session, HostedMethod& method, int32_t call_id, const RequestHead& head,
              Payload&& request, TimePoint received, OpenCall&& counted);
  ~InboundCall();

  // The first block of the arena lies behind the object, so that small messages need no allocation of their own.
  // A stream does without, as there may be very many and most have no use for it.
  static size_t ArenaBytesFor(Streaming kind) { return kind == Streaming::kNone ? 512 : 0; }

  // Runs `step`. If that throws, as when memory has run out, the caller is not left waiting for an answer.
  void Guarded(const auto& step);
  void RunHandler();
  void Handle();
  bool MayOverdrawBudget() const;
  // Each of these is false if the call has been dealt with.
  bool TakePlace();
  bool ParseRequest();
  bool Intercept();
  bool Authorize();
  bool BeginTracking();

  // Each is empty where that side is a stream.
  const google::protobuf::MessageLite& request() const;
  MessageRef response() const;

  // True for the first to ask, who must then call Send.
  bool ClaimAnswer() { return !answer_claimed_.exchange(true); }
  // A success, unless `error` is given. `is_stored` is false if another attempt should run the handler again.
  void Respond(const Error& error, MessageRef message, bool is_stored = true);
  void FailIfUnanswered(RpcErrorCode code, const Status& reason);
  void FailAsDropped();
  // Tells QueueHooks::on_dropped, if that is waiting to hear.
  void ReportDrop(const Status& outcome);
  void Send(const Error& error, MessageRef message, bool is_stored);
  Status SetMetadataOfAnswer(MetadataEntry entry);
  void RunFinishers(const Error& error);
  void EncodeAndSend(Answer answer, bool is_stored);
  // `sent` may be a failure to send what the handler answered.
  void FinishTracking(const Answer& sent, bool handler_failed, bool is_stored);
  void RespondAsBefore(const ResultTracker::Answer& answer);

  // Of those that MethodOptions::max_open_calls allows, if it has one.
  void GiveUpPlace();
  void DropSidecars();
  // Counts this much against the method, in place of what was before, and takes what it can of it off the budget.
  void SetAbandonedBytesLocked(size_t bytes) KRPC_REQUIRES(mutex_);

  void Measure(TimePoint now, size_t response_bytes, const Status& outcome);
  void AddTraceLine(std::string_view line) const;

  // Called twice: when the handler has returned, and when the call has been answered.
  void Settle();
  void DropReference();

  const std::shared_ptr<Session> session_;
  HostedMethod& method_;
  const int32_t call_id_;
  const TimePoint received_;
  const TimePoint deadline_;
  std::unique_ptr<const ResultTracker::Attempt> attempt_;  // Null unless the caller sent a request id.
  std::shared_ptr<const RemoteUser> user_;                 // Null if it is the session's.
  std::vector<MetadataEntry> metadata_;
  const size_t request_bytes_;
  Payload request_;
  RequestMemory memory_{request_};  // The session keeps the pool alive.
  mutable CallerWatch caller_;
  std::shared_ptr<ServerStream> stream_;
  std::vector<CallObserver> observers_;
  std::vector<CallFinisher> finishers_;  // One stays here while it runs.
  std::vector<Sidecar> response_sidecars_;
  std::vector<MetadataEntry> response_metadata_;
  InboundCall* next_in_list_ = nullptr;
  bool is_released_ = false;  // See ParkedCalls.
  bool more_follow_ = true;
  bool tracked_ = false;
  bool is_transfer_discarded_ = false;
  bool reports_drop_ = false;  // From when it passes the queue hook until its handler begins.
  bool joined_ = false;        // It waits for another attempt's answer.
  OpenCall counted_;           // Under the session's lock, until the call is answered.

  mutable Mutex mutex_;
  mutable CallTrace trace_ KRPC_GUARDED_BY(mutex_);
  size_t abandoned_bytes_ KRPC_GUARDED_BY(mutex_) = 0;
  size_t bytes_off_budget_ KRPC_GUARDED_BY(mutex_) = 0;

  std::atomic<bool> answer_claimed_ = false;
  std::atomic<bool> handle_taken_ = false;
  std::atomic<bool> has_place_ = false;
  std::atomic<bool> returned_unanswered_ = false;
  std::atomic<int> unsettled_ = 2;
  std::atomic<int> references_ = 1;  // One until it is settled, and one for a handle.
  std::atomic<TimePoint> started_ = kNoDeadline;
  std::atomic<Duration> time_writing_ = Duration::zero();

  google::protobuf::Arena arena_;
  google::protobuf::MessageLite* request_message_ = nullptr;
  google::protobuf::MessageLite* response_message_ = nullptr;
  std::unique_ptr<google::protobuf::MessageLite> response_off_arena_;  // Where no request needs a block there.
};

}  // namespace krpc::internal
