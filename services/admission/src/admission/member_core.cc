#include "admission/member_core.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "admission/messages.h"

namespace krpc::admission::internal {
namespace {

constexpr int kRenewalsPerLease = 4;
constexpr Duration kIntervalWhileDraining = std::chrono::milliseconds(100);

}  // namespace

Result<std::shared_ptr<MemberCore>> MemberCore::Create(const MemberOptions& options,
                                                       const std::vector<std::shared_ptr<Transport>>& controllers,
                                                       std::shared_ptr<common::Environment> environment) {
  KRPC_RETURN_IF_ERROR(options.address.status().Prepend("an executor's address"));
  auto core = std::make_shared<MemberCore>(options, controllers, std::move(environment));
  KRPC_RETURN_IF_ERROR(Check(core->renewal_));
  {
    const Guard lock = core->Lock();
    for (Link& link : core->links_) core->Renew(link);
  }
  return core;
}

MemberCore::MemberCore(const MemberOptions& options, const std::vector<std::shared_ptr<Transport>>& controllers,
                       std::shared_ptr<common::Environment> environment)
    : Strand(std::move(environment)),
      id_(options.id.value_or(this->environment().RandomId())),
      links_(controllers.size()) {
  common::ToProto(id_, renewal_.mutable_executor_id());
  renewal_.set_address(options.address.ToString());
  renewal_.set_memory_bytes(options.memory_bytes);
  renewal_.set_slots(options.slots);
  for (size_t i = 0; i < controllers.size(); ++i) links_[i].transport = controllers[i];
}

Status MemberCore::status() {
  const Guard lock = Lock();
  for (const Link& link : links_) {
    if (Now() < link.lease_end) continue;
    return link.failure.ok() ? Status::ServiceUnavailable("a controller has yet to answer") : link.failure;
  }
  return {};
}

void MemberCore::Drain(std::function<void()> on_acknowledged) {
  const Guard lock = Lock();
  if (on_acknowledged) on_acknowledged_.push_back(std::move(on_acknowledged));
  if (!renewal_.draining()) {
    renewal_.set_draining(true);
    for (Link& link : links_) {
      // A controller schedules only on an executor that has repeated its lease id.
      link.drained = link.lease_id == 0;
      Renew(link);
    }
  }
  AcknowledgeIfDrained();
}

void MemberCore::Stop() {
  std::vector<std::function<void()>> unacknowledged;  // Destroyed outside the lock.
  const Guard lock = Lock();
  unacknowledged.swap(on_acknowledged_);
  stopped_ = true;
  renewal_.set_draining(true);
  for (Link& link : links_) {
    link.next_call = {};
    if (link.lease_id != 0 && !link.drained) Send(link, [](const auto&) {});
  }
}

void MemberCore::Renew(Link& link) {
  if (stopped_ || std::exchange(link.calling, true)) return;
  Send(link, Bind([this, &link, sent = Now()](const auto& response) { OnAnswer(link, sent, response); }));
}

void MemberCore::Send(Link& link, Reply<RenewMembershipResponsePB> done) {
  renewal_.set_lease_id(link.lease_id);
  RenewalCall call{.request = renewal_, .deadline = Now() + link.lease_length / 3, .done = std::move(done)};
  AfterUnlock([transport = link.transport, call = std::move(call)]() mutable { transport->Send(std::move(call)); });
}

void MemberCore::OnAnswer(Link& link, TimePoint sent, const Result<RenewMembershipResponsePB>& response) {
  link.calling = false;
  if (stopped_) return;
  link.failure = response.status();
  const RenewalPace::Answer answer = RenewalPace::Classify(response, link.lease_id);
  const bool renewed = answer == RenewalPace::Answer::kRenewed;
  if (response.ok()) {
    link.lease_id = response->lease_id();
    link.lease_length = LeaseFromMilliseconds(response->lease_ms());
    link.lease_end = renewed ? sent + link.lease_length : TimePoint::min();
    link.drained |= renewed && response->drained();
    AcknowledgeIfDrained();
  }

  Duration interval = link.lease_length / kRenewalsPerLease;
  if (renewal_.draining() && !link.drained) interval = std::min(interval, kIntervalWhileDraining);
  const std::optional<TimePoint> next = link.pace.Next(answer, sent, interval, environment());
  if (!next) return Renew(link);
  link.next_call = common::Alarm(*this, *next, [this, &link] { Renew(link); });
}

void MemberCore::AcknowledgeIfDrained() {
  if (!std::ranges::all_of(links_, &Link::drained)) return;
  for (std::function<void()>& callback : std::exchange(on_acknowledged_, {})) Defer(std::move(callback));
}

}  // namespace krpc::admission::internal
