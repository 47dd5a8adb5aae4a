#pragma once

#include <krpc/admission/admission.pb.h>
#include <krpc/admission/membership.pb.h>
#include <krpc/clock.h>
#include <krpc/result.h>

#include <functional>
#include <utility>

namespace krpc::admission::internal {

// Takes the answer to a call, or the failure of the call itself.
template <typename Response>
using Reply = std::function<void(Result<Response>)>;

// Carries calls to one controller, where ControllerCore::Handle takes them. `done` runs once, by the deadline, and
// where a timer might. The request may be lost, repeated or delivered after that. Any thread may call any method.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual void Call(const AdmitQueryRequestPB& request, TimePoint deadline, Reply<VerdictPB> done) = 0;
  virtual void Call(const GetQueryStatusRequestPB& request, TimePoint deadline, Reply<VerdictPB> done) = 0;
  virtual void Call(const ReleaseQueryRequestPB& request, TimePoint deadline, Reply<AcknowledgementPB> done) = 0;
  virtual void Call(const ReleaseQueryBackendsRequestPB& request, TimePoint deadline,
                    Reply<AcknowledgementPB> done) = 0;
  virtual void Call(const CancelAdmissionRequestPB& request, TimePoint deadline, Reply<AcknowledgementPB> done) = 0;
  virtual void Call(const AdmissionHeartbeatRequestPB& request, TimePoint deadline,
                    Reply<AdmissionHeartbeatResponsePB> done) = 0;
  virtual void Call(const RenewMembershipRequestPB& request, TimePoint deadline,
                    Reply<RenewMembershipResponsePB> done) = 0;
};

// A transport that treats all methods alike, with one `template <...> void Carry(request, deadline, Reply<...> done)`.
template <typename Derived>
class UniformTransport : public Transport {
 public:
  void Call(const AdmitQueryRequestPB& request, TimePoint deadline, Reply<VerdictPB> done) final {
    self().Carry(request, deadline, std::move(done));
  }
  void Call(const GetQueryStatusRequestPB& request, TimePoint deadline, Reply<VerdictPB> done) final {
    self().Carry(request, deadline, std::move(done));
  }
  void Call(const ReleaseQueryRequestPB& request, TimePoint deadline, Reply<AcknowledgementPB> done) final {
    self().Carry(request, deadline, std::move(done));
  }
  void Call(const ReleaseQueryBackendsRequestPB& request, TimePoint deadline, Reply<AcknowledgementPB> done) final {
    self().Carry(request, deadline, std::move(done));
  }
  void Call(const CancelAdmissionRequestPB& request, TimePoint deadline, Reply<AcknowledgementPB> done) final {
    self().Carry(request, deadline, std::move(done));
  }
  void Call(const AdmissionHeartbeatRequestPB& request, TimePoint deadline,
            Reply<AdmissionHeartbeatResponsePB> done) final {
    self().Carry(request, deadline, std::move(done));
  }
  void Call(const RenewMembershipRequestPB& request, TimePoint deadline, Reply<RenewMembershipResponsePB> done) final {
    self().Carry(request, deadline, std::move(done));
  }

 private:
  Derived& self() { return static_cast<Derived&>(*this); }
};

}  // namespace krpc::admission::internal
