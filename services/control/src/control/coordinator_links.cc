// The coordinator's sessions and leases: one of each for an executor, however many queries it has.

#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "common/wire.h"
#include "control/coordinator_core.h"

namespace krpc::control::internal {

using krpc::internal::After;
using krpc::internal::DurationText;

void CoordinatorCore::PeerDied(const UniqueId& node_id) {
  const Status died = Status::NetworkError("it has died");
  for (auto& [address, link] : links_) {
    for (const Part& part : PartsOf(link)) {
      if (part.host().node_id == node_id) EndPart(part, died);
    }
    if (link.session.has_value() && link.executor_id == node_id) LoseSession(link, died);
  }
}

void CoordinatorCore::Close() {
  for (auto& [address, link] : links_) EndParts(link, Status::Aborted("the coordinator has closed"));
  sessions_.clear();
  links_.clear();
}

// A copy, as ending one part can end others.
std::vector<CoordinatorCore::Part> CoordinatorCore::PartsOf(const Link& link) {
  std::vector<Part> parts;
  parts.reserve(link.parts.size());
  for (const auto& [number, part] : link.parts) parts.push_back(part);
  return parts;
}

uint64_t CoordinatorCore::StartFloor(const Link& link) const {
  return link.open_starts.empty() ? next_number_ : *link.open_starts.begin();
}

void CoordinatorCore::WriteRef(const Part& part, QueryRefPB* ref) {
  common::ToProto(*part.host().session, ref->mutable_session());
  ref->set_number(part.query->number);
  ref->set_start_floor(StartFloor(LinkOf(part)));
}

void CoordinatorCore::Attach(const Part& part) {
  const Address& address = part.host().progress.address;
  Link& link = links_[address.ToString()];
  link.address = address;
  if (link.parts.empty()) Renew(link);
  link.parts.emplace(part.query->number, part);
  link.open_starts.insert(part.query->number);
  SetAlarm(link);
}

void CoordinatorCore::Renew(Link& link) {
  link.since = strand_.Now();
  link.last_failure = {};
}

Duration CoordinatorCore::LongestSilence(const Link& link) const {
  return link.parts.empty() ? lease_.coordinator_idle_time() : lease_.length;
}

void CoordinatorCore::SetAlarm(Link& link) {
  link.alarm.RingBy(strand_, After(link.since, LongestSilence(link)), [this, &link] { Wake(link); });
}

void CoordinatorCore::Wake(Link& link) {
  const Duration silence = strand_.Now() - link.since;
  if (silence < LongestSilence(link)) {
    SetAlarm(link);
    return;
  }
  std::string why = "nothing was heard from it for " + DurationText(silence);
  if (!link.last_failure.ok()) why += "; the last call failed with: " + link.last_failure.ToString();
  EndParts(link, Status::NetworkError(why));
  ForgetSession(link);
  links_.erase(link.address.ToString());
}

void CoordinatorCore::Open(Link& link, int failures) {
  if (failures == 0) link.opening = ++open_attempts_;
  ExecCall call{.to = link.address, .deadline = After(strand_.Now(), lease_.call_timeout(false))};
  OpenSessionPB* open = call.request.mutable_open();
  common::ToProto(*options_.id, open->mutable_coordinator_id());
  open->set_coordinator_address(options_.address->ToString());
  open->set_number(link.opening);
  open->set_lease_ms(std::chrono::duration_cast<std::chrono::milliseconds>(lease_.length).count());
  call.done = [this, address = link.address, attempt = link.opening,
               failures](const Result<ExecQueryFInstancesResponsePB>& reply) {
    if (Link* same = FindOpening(address, attempt)) OnOpenReply(*same, failures, reply);
  };
  strand_.Send(std::move(call));
}

void CoordinatorCore::OnOpenReply(Link& link, int failures, const Result<ExecQueryFInstancesResponsePB>& reply) {
  if (!reply.ok() && common::IsTransient(reply.status())) {
    link.last_failure = reply.status();
    strand_.Retry(failures + 1, lease_, [this, address = link.address, attempt = link.opening, failures] {
      Link* same = FindOpening(address, attempt);
      if (same == nullptr) return;
      if (same->parts.empty()) {
        same->opening = 0;
      } else {
        Open(*same, failures + 1);
      }
    });
    return;
  }
  link.opening = 0;
  const Status status = reply.ok() ? common::FromProto(reply->status()) : reply.status();
  if (!status.ok()) return EndParts(link, status.Prepend("cannot start"));
  const UniqueId session = common::FromProto(reply->session());
  if (!sessions_.emplace(session, &link).second) {
    return EndParts(link, Status::Corruption("it named the session of another executor"));
  }
  link.session = session;
  link.executor_id = common::FromProto(reply->executor_id());
  Renew(link);
  for (const Part& part : PartsOf(link)) SendStart(part);
}

CoordinatorCore::Link* CoordinatorCore::FindOpening(const Address& address, uint64_t attempt) {
  const auto found = links_.find(address.ToString());
  return found != links_.end() && found->second.opening == attempt ? &found->second : nullptr;
}

void CoordinatorCore::ForgetSession(Link& link) {
  if (link.session.has_value()) sessions_.erase(*link.session);
  link.session.reset();
}

// Parts that cannot have run carry on in the next session. For a first start in flight, its reply decides.
void CoordinatorCore::LoseSession(Link& link, const Status& why) {
  ForgetSession(link);
  for (const Part& part : PartsOf(link)) {
    if (part.host().may_have_run || part.query->stopping) EndPart(part, why);
  }
}

void CoordinatorCore::EndParts(Link& link, const Status& why) {
  for (const Part& part : PartsOf(link)) EndPart(part, why);
}

}  // namespace krpc::control::internal
