#pragma once

#include <krpc/admission/controller.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "admission/executor_table.h"
#include "admission/scheduler.h"
#include "admission/sequence_set.h"
#include "admission/transport.h"
#include "common/strand.h"

namespace krpc::admission::internal {

// The controller's logic. Any thread may call any method.
//
// A peer is first told a new, random lease id, and only calls that repeat it have an effect. So nothing that was sent
// to an earlier controller, or under a lease that has ended, can change anything.
class ControllerCore final : public common::Strand {
 public:
  // `options.io_threads` is not used.
  static Result<std::shared_ptr<ControllerCore>> Create(const ControllerOptions& options,
                                                        std::shared_ptr<common::Environment> environment);

  ControllerCore(const ControllerOptions& options, std::shared_ptr<common::Environment> environment);

  // Each runs `reply` once and outside the lock, all but a poll's before it returns. ServiceUnavailable means that the
  // call had no effect and may be sent again.
  void Handle(const AdmitQueryRequestPB& request, Reply<VerdictPB> reply);
  void Handle(const GetQueryStatusRequestPB& request, Reply<VerdictPB> reply);
  void Handle(const ReleaseQueryRequestPB& request, Reply<AcknowledgementPB> reply);
  void Handle(const ReleaseQueryBackendsRequestPB& request, Reply<AcknowledgementPB> reply);
  void Handle(const CancelAdmissionRequestPB& request, Reply<AcknowledgementPB> reply);
  void Handle(const AdmissionHeartbeatRequestPB& request, Reply<AdmissionHeartbeatResponsePB> reply);
  void Handle(const RenewMembershipRequestPB& request, Reply<RenewMembershipResponsePB> reply);

  // Forgets everything. Held polls and all later calls fail.
  void Stop();

  ControllerSnapshot Snapshot();

 private:
  struct Lease {
    uint64_t id = 0;
    uint64_t rank = 0;
    TimePoint end;
    common::Alarm alarm;
  };

  struct Session;

  struct Record : Query {
    Session* session = nullptr;
    uint64_t sequence = 0;
    TimePoint submitted;
    std::string reason;
    common::Alarm timeout;
    Reply<VerdictPB> poll;
    TimePoint poll_end;
    common::Alarm poll_alarm;
  };

  // A coordinator under one lease.
  struct Session : Lease {
    std::map<uint64_t, Record> records;
    SequenceSet ended;
    // Why the latest requests were refused, until the coordinator is known to have heard.
    std::map<uint64_t, Status> refusals;
  };

  template <typename Response>
  void Answer(Reply<Response> reply, Result<Response> result) {
    AfterUnlock([reply = std::move(reply), result = std::move(result)]() mutable { reply(std::move(result)); });
  }

  // Answers with what `step` gives, under the lock.
  template <typename Response, typename Step>
  void Serve(Reply<Response> reply, const Step& step) {
    const Guard lock = Lock();
    Answer<Response>(std::move(reply), stopped_ ? Result<Response>(Stopped()) : step());
  }

  static Status Stopped() { return Status::ServiceUnavailable("the admission controller has stopped"); }

  // Requests, in controller_core.cc.
  Session* FindSession(const RequestKeyPB& key);
  Record* FindRecord(const RequestKeyPB& key);
  Result<VerdictPB> Submit(const AdmitQueryRequestPB& request);
  void KeepWaiting(Record& record, const AdmitQueryRequestPB& request);
  AcknowledgementPB Withdraw(const RequestKeyPB& key);
  VerdictPB VerdictOn(const RequestKeyPB& key);
  VerdictPB VerdictOn(Record& record);
  std::string Explain(const Record& record) const;
  void AnswerPoll(Record& record);
  void Dispatch();
  void End(Record& record, Scheduler::Ending ending, const Status& why);
  static void Remember(Session& session, uint64_t sequence, const Status& refusal);

  // Leases, in controller_leases.cc.
  Result<AdmissionHeartbeatResponsePB> Renew(const AdmissionHeartbeatRequestPB& request);
  Result<RenewMembershipResponsePB> Renew(const RenewMembershipRequestPB& request);
  void Grant(Lease& lease, Duration length);
  void EndClosedRequests(Session& session, const AdmissionHeartbeatRequestPB& heartbeat);
  bool Honour(Session& session, const ClaimPB& claim);
  void WatchCoordinator(const UniqueId& id);
  void WatchExecutor(const UniqueId& id);
  void EndAll(Session& session, const Status& why);

  const Duration coordinator_lease_;
  const Duration executor_lease_;
  const size_t max_coordinators_;
  const size_t max_executors_;

  ExecutorTable executors_;
  Scheduler scheduler_;
  std::map<UniqueId, Session> sessions_;
  std::map<UniqueId, Lease> executor_leases_;
  uint64_t leases_granted_ = 0;

  bool recovering_ = false;
  Duration recovery_period_;
  common::Alarm recovery_alarm_;
  bool stopped_ = false;
};

}  // namespace krpc::admission::internal
