// The bounds on what peers and settings may say, and the translation of messages.
#pragma once

#include <krpc/admission/admission.pb.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/membership.pb.h>
#include <krpc/admission/request.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "base/text.h"
#include "common/wire.h"

namespace krpc::admission::internal {

using krpc::internal::DurationText;
using krpc::internal::Quoted;

// Each may have a poll in flight, and a connection takes 65,536 calls.
inline constexpr size_t kMaxOpenRequests = 50'000;
inline constexpr size_t kMaxNameBytes = 256;
inline constexpr size_t kMaxExcluded = 1'000;
inline constexpr uint64_t kMaxHostMemory = uint64_t{1} << 46;
inline constexpr Duration kShortestLease = std::chrono::milliseconds(10);
inline constexpr Duration kLongestLease = std::chrono::hours(24);
inline constexpr Duration kLongestPoll = std::chrono::seconds(2);
inline constexpr Duration kFirstRetryPause = std::chrono::milliseconds(10);

// Each gives InvalidArgument for a mistake.
Status Check(const Request& request);
Status Check(const AdmissionHeartbeatRequestPB& heartbeat);
Status Check(const RenewMembershipRequestPB& renewal);
Status Check(const ControllerOptions& options);

void ToProto(const Request& request, DemandPB* message);
Request FromProto(const DemandPB& message);

// Rounds down, and cuts to what fits.
uint32_t ToMilliseconds(Duration duration);
Duration LeaseFromMilliseconds(uint32_t milliseconds);

// As in "1.5 GiB".
std::string BytesText(uint64_t bytes);

}  // namespace krpc::admission::internal
