#pragma once

#include <krpc/admission/admission.proxy.h>
#include <krpc/admission/membership.proxy.h>

#include "common/transport.h"

namespace krpc::admission::internal {

using common::Reply;

using AdmitCall = common::Call<AdmissionControlServiceProxy, AdmitQueryRequestPB, VerdictPB,
                               &AdmissionControlServiceProxy::AdmitQueryAsync>;
using PollCall = common::Call<AdmissionControlServiceProxy, GetQueryStatusRequestPB, VerdictPB,
                              &AdmissionControlServiceProxy::GetQueryStatusAsync>;
using ReleaseCall = common::Call<AdmissionControlServiceProxy, ReleaseQueryRequestPB, AcknowledgementPB,
                                 &AdmissionControlServiceProxy::ReleaseQueryAsync>;
using ReleaseHostsCall = common::Call<AdmissionControlServiceProxy, ReleaseQueryBackendsRequestPB, AcknowledgementPB,
                                      &AdmissionControlServiceProxy::ReleaseQueryBackendsAsync>;
using CancelCall = common::Call<AdmissionControlServiceProxy, CancelAdmissionRequestPB, AcknowledgementPB,
                                &AdmissionControlServiceProxy::CancelAdmissionAsync>;
using HeartbeatCall =
    common::Call<AdmissionControlServiceProxy, AdmissionHeartbeatRequestPB, AdmissionHeartbeatResponsePB,
                 &AdmissionControlServiceProxy::AdmissionHeartbeatAsync>;
using RenewalCall = common::Call<MembershipServiceProxy, RenewMembershipRequestPB, RenewMembershipResponsePB,
                                 &MembershipServiceProxy::RenewMembershipAsync>;

// To one controller, where ControllerCore::Handle takes them.
class Transport : public common::Transport<AdmitCall, PollCall, ReleaseCall, ReleaseHostsCall, CancelCall,
                                           HeartbeatCall, RenewalCall> {};

}  // namespace krpc::admission::internal
