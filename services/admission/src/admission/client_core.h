#pragma once

#include <krpc/admission/client.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "admission/renewal_pace.h"
#include "admission/transport.h"
#include "base/time.h"
#include "common/strand.h"

namespace krpc::admission::internal {

// A coordinator's logic. Any thread may call any method.
//
// It counts its lease from when a heartbeat was sent, and the controller from when that arrived, so it always gives up
// first. It takes a verdict only under the lease that it asked under, and only while that lasts.
class ClientCore final : public common::Strand {
 public:
  struct Callbacks {
    // Runs once. After a schedule, the request is held until Release.
    std::function<void(uint64_t sequence, Result<Schedule>)> on_verdict;
    std::function<void(const std::string&)> on_queued{};
  };

  static std::shared_ptr<ClientCore> Create(const AdmissionClientOptions& options, std::shared_ptr<Transport> transport,
                                            std::shared_ptr<common::Environment> environment);

  ClientCore(const AdmissionClientOptions& options, std::shared_ptr<Transport> transport,
             std::shared_ptr<common::Environment> environment);

  // Gives the request's number, which the next five take. They ignore one that is in no state for them.
  uint64_t Submit(const Request& request, Callbacks callbacks, bool cancelled = false);
  void Cancel(uint64_t sequence);
  void OnLost(uint64_t sequence, std::function<void(const Status&)> callback);
  void ReleaseHost(uint64_t sequence, const UniqueId& executor_id);
  void Release(uint64_t sequence);
  Status StatusOf(uint64_t sequence);

  // Ends the heartbeats, cancels the requests and loses the admissions. Releases are still sent.
  void Stop();

  ClientSnapshot Snapshot();

 private:
  enum class Stage {
    kUnsent,  // Not known to have reached the controller under the present lease.
    kQueued,
    kAdmitted,
    kLost,  // Still listed in heartbeats, so that a controller which has kept it does so until the query has stopped.
  };

  struct Entry {
    uint64_t sequence = 0;
    Request request;
    Stage stage = Stage::kUnsent;
    TimePoint submitted;
    // Shared with deferred tasks, so that they are never copied. The verdict's task takes this pointer.
    std::shared_ptr<const Callbacks> callbacks;

    // It has one call at a time, and a pause after a failure.
    bool calling = false;
    int failures = 0;
    common::Alarm pause;

    // Until the verdict.
    std::string reason;
    std::optional<TimePoint> first_queued;
    std::optional<TimePoint> unanswered_since;
    Status last_failure;

    // After it.
    std::map<UniqueId, ScheduledHost> hosts;
    std::vector<UniqueId> finished_hosts;  // Which the controller has yet to hear of.
    Status loss;
    std::function<void(const Status&)> on_lost;

    bool is_waiting() const { return stage == Stage::kUnsent || stage == Stage::kQueued; }
  };

  // Calls the controller once the lock is free, and enters `step` with the result.
  template <typename Call, typename Step>
  void Send(typename Call::Request request, Duration timeout, Step step) {
    Call call{.request = std::move(request),
              .deadline = krpc::internal::After(Now(), timeout),
              .done = Bind(std::move(step))};
    AfterUnlock([transport = transport_, call = std::move(call)]() mutable { transport->Send(std::move(call)); });
  }

  // Requests, in client_core.cc.
  Entry* Find(uint64_t sequence);
  template <typename Message>
  Message MessageAbout(uint64_t sequence) const;
  void Advance(Entry& entry);
  void AdvanceAfter(Entry& entry, Duration pause);
  void Retry(Entry& entry);
  void Ask(Entry& entry);
  void OnVerdict(uint64_t sequence, uint64_t lease_id, const Result<VerdictPB>& verdict);
  void TakeSchedule(Entry& entry, const VerdictPB& verdict);
  void SendFinishedHosts(Entry& entry);
  void Withdraw(Entry& entry, const Status& why);
  void Fail(Entry& entry, const Status& why);
  void Lose(Entry& entry, const Status& why);

  // The lease, in client_lease.cc.
  bool HasLease() const { return confirmed_ && Now() < lease_end_; }
  void Beat();
  void OnBeat(TimePoint sent, const Result<AdmissionHeartbeatResponsePB>& response);
  void ChangeLease(uint64_t lease_id);
  void ExtendLease(TimePoint sent, const AdmissionHeartbeatResponsePB& response);
  void CheckLease();
  void GiveUpOnUnanswered();

  const AdmissionClientOptions options_;
  const std::shared_ptr<Transport> transport_;
  const UniqueId id_;

  std::map<uint64_t, Entry> entries_;
  uint64_t next_sequence_ = 1;
  bool stopped_ = false;

  uint64_t lease_id_ = 0;
  Duration lease_length_ = std::chrono::seconds(10);
  // The controller has answered a heartbeat under `lease_id_`, and so has heard the claims.
  bool confirmed_ = false;
  // Until when admissions hold, or the minimum once they have been given up.
  TimePoint lease_end_ = TimePoint::min();
  common::Alarm lease_alarm_;

  bool beating_ = false;
  RenewalPace pace_;
  Status beat_failure_;
  common::Alarm next_beat_;

  size_t live_executors_ = 0;
  bool recovering_ = false;
  bool has_queued_ = false;
};

}  // namespace krpc::admission::internal
