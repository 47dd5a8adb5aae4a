#include "client/itinerary.h"

#include <krpc/remote_error.h>

#include <algorithm>
#include <string>

#include "base/time.h"

namespace krpc::internal {
namespace {

constexpr int kRedirectsInARound = 4;
constexpr size_t kMovesBeyondOneEach = 16;
constexpr Duration kTimeBetweenRounds = std::chrono::milliseconds(500);

// The server is in service, so its refusal is an answer that the caller should not wait long to hear.
bool IsFromWorkingServer(const Status& refusal) {
  const RemoteError* const error = refusal.remote_error();
  if (error == nullptr) return !refusal.ok() && !refusal.IsNetworkError();
  return error->code() != RpcErrorCode::kUnavailable && error->code() != RpcErrorCode::kServerShuttingDown;
}

}  // namespace

bool Itinerary::NoteRefusal(const Backend& backend, const Status& refusal, size_t backends, TimePoint now) {
  chosen = nullptr;
  refusal_ = refusal;
  if (!HasRefused(backend)) refused_by_.push_back(backend.peer()->endpoint_id());
  next_round_at_ = After(now, kTimeBetweenRounds);
  leader_ = refusal.remote_error() != nullptr ? refusal.remote_error()->redirect() : std::nullopt;
  was_redirected_ |= leader_.has_value();
  if (leader_ && (++redirects_ > kRedirectsInARound || backend.address() == *leader_)) leader_.reset();
  return ++moves_ < backends + kMovesBeyondOneEach;
}

bool Itinerary::HasRefused(const Backend& backend) const {
  return backend.peer() != nullptr && std::ranges::count(refused_by_, backend.peer()->endpoint_id()) > 0;
}

UnplacedCall::Verdict Itinerary::Decide(const RosterView& view, const OutboundRequest& request, const Choose& choose,
                                        uint64_t pass) {
  if (!first_pass_) first_pass_ = pass;
  const Roster& roster = *view.roster;
  if (std::ranges::any_of(roster.backends(), &Backend::is_awaited)) return {};
  if (next_round_at_ <= request.now) {
    refused_by_.clear();
    redirects_ = 0;
    next_round_at_ = After(request.now, kTimeBetweenRounds);
  }

  Search search{roster, request};
  if (const std::optional<uint64_t> bound_to = roster.size() > 1 ? EndpointThatKnows(request) : std::nullopt) {
    return DecideForTracked(search, *bound_to);
  }
  if (leader_) {
    Try(search, [this](const Backend& it) { return it.Matches(*leader_); });
    if (search.open) return {search.open};
    if (search.is_dialing_briskly) return Wait();
  }

  const auto kept = std::ranges::find(roster.backends(), chosen);
  std::optional<size_t> next = kept - roster.backends().begin();
  if (kept == roster.backends().end() || !view.is_eligible[*next]) {
    next = choose([this](const Backend& it) { return HasRefused(it); });
  }
  if (next) {
    if (roster[*next].is_open()) return {next};
    roster[*next].Dial(request.now);
    return Wait();
  }

  // Only those that are set aside are left, and the last hope is never set aside.
  const bool is_patient = !IsFromWorkingServer(refusal_);
  Try(search, [&](const Backend& it) {
    return !HasRefused(it) && (is_patient || it.is_open() || it.is_dialing() || it.is_due(request.now));
  });
  if (search.open) return {search.open};
  if (is_patient ? search.is_dialing : search.is_dialing_briskly) return Wait();
  return {.failure = FailureOf(search)};
}

void Itinerary::Try(Search& search, const std::function<bool(const Backend&)>& wanted) const {
  const TimePoint now = search.request.now;
  for (size_t index = 0; index < search.roster.size(); ++index) {
    if (!search.roster[index].is_open() || !wanted(search.roster[index])) continue;
    search.open = index;
    return;
  }
  for (const std::shared_ptr<Backend>& backend : search.roster.backends()) {
    if (!wanted(*backend)) continue;
    const bool cannot_wait = search.request.head.deadline - now <= backend->pause_left(now);
    if (backend->HasFailedSince(*first_pass_) || (cannot_wait && !backend->dial_failure().ok())) {
      // A server's own refusal of a connection says more than another's silence.
      if (search.failure.ok() || (search.failure.IsNetworkError() && !backend->dial_failure().IsNetworkError())) {
        search.failure = backend->dial_failure();
      }
      continue;
    }
    backend->Dial(now);
    search.is_dialing = true;
    search.is_dialing_briskly |= !backend->is_slow();
  }
}

UnplacedCall::Verdict Itinerary::DecideForTracked(Search& search, uint64_t endpoint_id) const {
  Try(search, [&](const Backend& it) {
    return it.peer() != nullptr && it.peer()->endpoint_id() == endpoint_id && !HasRefused(it);
  });
  if (search.open || search.is_dialing) return {search.open};
  const Status& failure = refusal_.ok() ? search.failure : refusal_;
  if (!failure.ok()) return {.failure = failure.WithExecution(Execution::kNotRun)};
  return {.failure = Status::Incomplete("an earlier attempt may have run, at an address that is no longer listed")};
}

UnplacedCall::Verdict Itinerary::Wait() const { return {.ask_again_at = next_round_at_}; }

Status Itinerary::FailureOf(const Search& search) const {
  Status failure = (refusal_.ok() ? search.failure : refusal_).WithExecution(Execution::kNotRun);
  if (search.roster.size() == 1) return failure;
  return failure.Prepend("none of " + std::to_string(search.roster.size()) + " addresses took the call");
}

}  // namespace krpc::internal
