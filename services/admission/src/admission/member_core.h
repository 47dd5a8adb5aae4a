#pragma once

#include <krpc/admission/member.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "admission/renewal_pace.h"
#include "admission/transport.h"
#include "common/strand.h"

namespace krpc::admission::internal {

// An executor's logic, with the methods of Member. Any thread may call any method.
class MemberCore final : public common::Strand {
 public:
  static Result<std::shared_ptr<MemberCore>> Create(const MemberOptions& options,
                                                    const std::vector<std::shared_ptr<Transport>>& controllers,
                                                    std::shared_ptr<common::Environment> environment);

  MemberCore(const MemberOptions& options, const std::vector<std::shared_ptr<Transport>>& controllers,
             std::shared_ptr<common::Environment> environment);

  const UniqueId& id() const { return id_; }
  Status status();
  void Drain(std::function<void()> on_acknowledged);
  void Stop();

 private:
  // The membership of one controller.
  struct Link {
    std::shared_ptr<Transport> transport;
    uint64_t lease_id = 0;
    Duration lease_length = std::chrono::seconds(4);
    TimePoint lease_end = TimePoint::min();
    bool calling = false;
    RenewalPace pace;
    Status failure;
    common::Alarm next_call;
    bool drained = false;
  };

  void Renew(Link& link);
  void Send(Link& link, Reply<RenewMembershipResponsePB> done);
  void OnAnswer(Link& link, TimePoint sent, const Result<RenewMembershipResponsePB>& response);
  void AcknowledgeIfDrained();

  const UniqueId id_;
  RenewMembershipRequestPB renewal_;
  std::vector<Link> links_;
  std::vector<std::function<void()>> on_acknowledged_;
  bool stopped_ = false;
};

}  // namespace krpc::admission::internal
