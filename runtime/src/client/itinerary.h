#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "client/address_group.h"

namespace krpc::internal {

// Where a call that has had to wait or to move has been, and the rules for where it goes next.
class Itinerary {
 public:
  // The proxy's own choice among the eligible backends, leaving out those for which its argument is true.
  using Choose = std::function<std::optional<size_t>(const std::function<bool(const Backend&)>&)>;

  // What the call chose when it began, if it is still to wait for that.
  std::shared_ptr<Backend> chosen;

  bool was_redirected() const { return was_redirected_; }

  // For an attempt that did not run. False if the call has moved often enough.
  bool NoteRefusal(const Backend& backend, const Status& refusal, size_t backends, TimePoint now);

  // As UnplacedCall::Decide.
  UnplacedCall::Verdict Decide(const RosterView& view, const OutboundRequest& request, const Choose& choose,
                               uint64_t pass);

 private:
  // One look at the backends.
  struct Search {
    const Roster& roster;
    const OutboundRequest& request;
    std::optional<size_t> open{};
    bool is_dialing = false;
    bool is_dialing_briskly = false;
    Status failure{};
  };

  bool HasRefused(const Backend& backend) const;
  // Among those that are `wanted`, finds one that is open, or else dials all that have not failed this call already.
  void Try(Search& search, const std::function<bool(const Backend&)>& wanted) const;
  UnplacedCall::Verdict DecideForTracked(Search& search, uint64_t endpoint_id) const;
  UnplacedCall::Verdict Wait() const;
  Status FailureOf(const Search& search) const;

  std::optional<uint64_t> first_pass_;
  size_t moves_ = 0;
  Status refusal_;  // The last by a server, or OK.
  bool was_redirected_ = false;
  std::optional<Address> leader_;

  // A round is one try at each backend. A call that is kept waiting begins another.
  std::vector<uint64_t> refused_by_;
  int redirects_ = 0;
  TimePoint next_round_at_ = kNoDeadline;
};

}  // namespace krpc::internal
