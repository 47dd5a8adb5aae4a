#include "client/balancing_transport.h"

#include <krpc/remote_error.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/recycling.h"
#include "base/transient.h"
#include "base/user_code.h"
#include "call/stream.h"
#include "client/itinerary.h"

namespace krpc::internal {
namespace {

// For its budget alone.
constexpr RetryPolicy kOverloadPolicy;

uint64_t LastEndpointOf(const OutboundRequest& request) {
  return request.last_endpoint != nullptr ? request.last_endpoint->load(std::memory_order_relaxed) : 0;
}

bool IsRedirect(const Status& failure) {
  return failure.remote_error() != nullptr && failure.remote_error()->redirect().has_value();
}

// Whether another server may do better with a call that did not run. One of a later release may have what this lacks.
bool IsWorthMoving(const Status& failure) {
  if (!failure.IsRemoteError()) return !failure.IsAborted() && !failure.IsInvalidArgument();
  const RemoteError* const error = failure.remote_error();
  return IsTransient(failure) || error->code() == RpcErrorCode::kNoSuchService ||
         error->code() == RpcErrorCode::kNoSuchMethod || !error->unsupported_feature_flags().empty();
}

// Whether it counts against the server's health. NotAuthorized is its refusal of the whole connection.
bool IsFaultOfServer(const Status& failure, const Stream* stream) {
  if (failure.IsTimedOut() && stream != nullptr && stream->has_begun()) return false;
  return (IsTransient(failure) && !IsRedirect(failure)) || failure.IsNotAuthorized();
}

bool IsOverload(const Status& failure) {
  const RemoteError* const error = failure.remote_error();
  return error != nullptr ? error->code() == RpcErrorCode::kServerTooBusy : failure.IsServiceUnavailable();
}

}  // namespace

// The sink of each attempt. At any time it is with one backend's peer, or else waits in the group.
class BalancingTransport::Call final : public UnplacedCall, public std::enable_shared_from_this<Call> {
 public:
  Call(const BalancingTransport& transport, std::shared_ptr<CallSink> sink, const OutboundRequest& request)
      : UnplacedCall(&sink->control()),
        transport_(transport),
        sink_(std::move(sink)),
        request_(request, control().blocking(), transport.group_->client().buffers()) {}

  // As Peer::TryStart. `self` is this call, and `roster` lasts as long as the group or `view_`. Once the peer has the
  // call, another thread may complete it and move it.
  bool Send(const std::shared_ptr<CallSink>& self, const Roster& roster, size_t index, const OutboundRequest& request) {
    Backend& backend = roster[index];
    roster_ = &roster;
    backend_ = index;
    sent_at_ = request.now;
    std::atomic<uint64_t>* const last = request.last_endpoint;
    const uint64_t last_before = LastEndpointOf(request);
    if (last != nullptr) last->store(backend.peer()->endpoint_id(), std::memory_order_relaxed);
    if (transport_.measures_load()) backend.AddCallsInFlight(1);
    const auto undo = [&] {
      roster_ = nullptr;
      if (last != nullptr) *last = last_before;
      if (transport_.measures_load()) backend.AddCallsInFlight(-1);
    };
    try {
      if (backend.peer()->TryStart(self, request)) return true;
    } catch (...) {
      undo();
      throw;
    }
    undo();
    return false;
  }

  const OutboundRequest& as_given() const { return request_.as_given(); }

  void Begin(const std::shared_ptr<CallSink>& self) {
    AddressGroup& group = *transport_.group_;
    const OutboundRequest& request = as_given();
    while (true) {
      view_ = group.view();
      const RosterView& view = *view_;
      std::optional<size_t> choice;
      if (!EndpointThatKnows(request)) choice = transport_.Choose(view, request, [](const Backend&) { return false; });
      Backend* const backend = choice ? &(*view.roster)[*choice] : nullptr;
      if (backend != nullptr && backend->is_gate_open() && Send(self, *view.roster, *choice, request)) return;
      itinerary().chosen = choice && !transport_.is_sticky() ? view.roster->backends()[*choice] : nullptr;
      if (group.Hold(shared_from_this(), request.now, &view, backend)) return;
    }
  }

  OutboundRequest request(TimePoint now) const override { return request_.Get(now); }

  Verdict Decide(const RosterView& view, TimePoint now, uint64_t pass) override {
    const OutboundRequest request = request_.Get(now);
    const auto choose = [&](const auto& excluded) {
      const std::optional<size_t> choice = transport_.Choose(view, request, excluded);
      if (choice && !transport_.is_sticky()) itinerary_->chosen = view.roster->backends()[*choice];
      return choice;
    };
    return itinerary_->Decide(view, request, choose, pass);
  }

  bool SendTo(const std::shared_ptr<const RosterView>& view, size_t backend, TimePoint now) override {
    view_ = view;
    return Send(shared_from_this(), *view->roster, backend, request_.Get(now));
  }

  void Complete(Outcome&& outcome, WakeBatch& wake) override {
    const Roster* const roster = std::exchange(roster_, nullptr);
    if (roster != nullptr && outcome.status.ok() && itinerary_ == nullptr && !transport_.measures_load()) {
      (*roster)[backend_].NoteAnswer();
    } else if (roster != nullptr) {
      try {
        if (EndAttempt(*roster, outcome.status)) return;
      } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): this attempt's status is then the last.
      }
    }
    request_.DropSidecars();
    sink_->Complete(std::move(outcome), wake);
  }

 private:
  Itinerary& itinerary() { return itinerary_ != nullptr ? *itinerary_ : *(itinerary_ = std::make_unique<Itinerary>()); }

  // True if the call has moved on.
  bool EndAttempt(const Roster& roster, Status& status) {
    AddressGroup& group = *transport_.group_;
    Backend& backend = roster[backend_];
    if (transport_.measures_load()) MeasureLoad(backend, status);
    if (!status.ok()) status = status.WithAddress(backend.address());
    if (status.execution() == Execution::kRan) {
      backend.NoteAnswer();
      if (itinerary_ != nullptr && itinerary_->was_redirected()) {
        roster.NoteLeader(transport_.SubjectOf(as_given()), backend_);
      }
      return false;
    }
    if (IsFaultOfServer(status, control().stream())) {
      if (backend.NoteFailedCall(status)) group.Wake();
      group.ProbeIfDue();  // A retry, or the next call, may need another.
    }
    if (status.execution() != Execution::kNotRun || !IsWorthMoving(status) || roster.size() == 1) return false;
    const TimePoint now = group.loop()->Now();
    if (as_given().head.deadline <= now) return false;
    // Or an overload would send each call to every server.
    if (IsOverload(status) && !group.overload_budget().TrySpend(kOverloadPolicy)) return false;
    return itinerary().NoteRefusal(backend, status, roster.size(), now) && group.Hold(shared_from_this(), now);
  }

  void MeasureLoad(Backend& backend, const Status& status) const {
    backend.AddCallsInFlight(-1);
    const TimePoint now = transport_.group_->loop()->Now();
    if (control().stream() != nullptr) return;  // How long it lasted says nothing of its server.
    // A call that was cut short shows only that the server is no quicker than that.
    if (status.execution() == Execution::kRan || now - sent_at_ > backend.latency()) {
      backend.NoteLatency(now - sent_at_, now);
    }
  }

  const BalancingTransport& transport_;
  const std::shared_ptr<CallSink> sink_;
  StoredRequest request_;
  std::shared_ptr<const RosterView> view_;
  const Roster* roster_ = nullptr;  // Null except during an attempt.
  size_t backend_ = 0;
  TimePoint sent_at_;
  std::unique_ptr<Itinerary> itinerary_;  // Null while all goes well.
};

void BalancingTransport::Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) {
  size_t usual = group_->usual_backend();
  const Roster* const roster = usual != AddressGroup::kNoBackend ? &group_->first_roster() : nullptr;
  // With nowhere to move to, the request need not be kept.
  if (roster != nullptr && roster->size() == 1 && (*roster)[0].is_gate_open() &&
      (*roster)[0].peer()->TryStart(sink, request)) {
    return;
  }
  if (!is_sticky() || hedges_) group_->ProbeIfDue();
  group_->overload_budget().NoteCall(kOverloadPolicy);
  const std::shared_ptr<CallSink> self = std::allocate_shared<Call>(Recycling<Call>(), *this, sink, request);
  Call& call = static_cast<Call&>(*self);
  // Most calls have been nowhere before, and go where the last one went.
  if (roster != nullptr && is_sticky() && request.head.request_id == nullptr && LastEndpointOf(request) == 0) {
    if (roster->has_leaders()) usual = roster->LeaderOf(SubjectOf(request)).value_or(usual);
    const Backend& backend = (*roster)[usual];
    if (backend.is_gate_open() && !backend.is_aside() && call.Send(self, *roster, usual, call.as_given())) return;
  }
  call.Begin(self);
}

std::optional<size_t> BalancingTransport::Choose(const RosterView& view, const OutboundRequest& request,
                                                 const auto& excluded) const {
  if (const uint64_t last = LastEndpointOf(request); last != 0) {
    const auto was_tried = [&](const Backend& it) { return it.peer()->endpoint_id() == last || excluded(it); };
    if (const std::optional<size_t> another = ChooseAmong(view, request, was_tried)) return another;
  }
  return ChooseAmong(view, request, excluded);
}

std::optional<size_t> BalancingTransport::ChooseAmong(const RosterView& view, const OutboundRequest& request,
                                                      const auto& excluded) const {
  const Roster& roster = *view.roster;
  const auto is_wanted = [&](size_t index) { return view.is_eligible[index] && !excluded(roster[index]); };
  if (std::ranges::none_of(view.eligible, is_wanted)) return std::nullopt;
  if (roster.has_leaders()) {
    if (const std::optional<size_t> leader = roster.LeaderOf(SubjectOf(request)); leader && is_wanted(*leader)) {
      return leader;
    }
  }
  if (balancing_ == Balancing::kByKey && rule_ == nullptr && !request.key.empty()) {
    return roster.OwnerOf(request.key, is_wanted);
  }
  size_t place = is_sticky() ? view.preferred : FirstChoice(view, request) % view.eligible.size();
  while (!is_wanted(view.eligible[place])) place = (place + 1) % view.eligible.size();
  return view.eligible[place];
}

size_t BalancingTransport::FirstChoice(const RosterView& view, const OutboundRequest& request) const {
  if (rule_ != nullptr) {
    size_t place = 0;
    const ApplicationCode running("an AddressRule", request.head.method);
    RunLoggingExceptions("an AddressRule", [&] {
      place = rule_({request.head.service, request.head.method, request.key, view.candidates});
    });
    return place;
  }
  const size_t count = view.eligible.size();
  if (balancing_ != Balancing::kLeastLoaded || count == 1) return group_->NextTurn();
  const size_t one = ThreadRandom()() % count;
  const size_t other = (one + 1 + ThreadRandom()() % (count - 1)) % count;
  const Roster& roster = *view.roster;
  return roster[view.eligible[one]].IsLessLoadedThan(roster[view.eligible[other]], request.now) ? one : other;
}

// A proxy that spreads its calls goes on spreading the methods that are never redirected, such as reads.
uint64_t BalancingTransport::SubjectOf(const OutboundRequest& request) const {
  const std::hash<std::string_view> hash;
  uint64_t subject = hash(request.head.service);
  if (!is_sticky()) subject = Scramble(subject) + hash(request.head.method);
  if (!request.key.empty()) subject = Scramble(subject) + hash(request.key);
  return Scramble(subject);
}

}  // namespace krpc::internal
