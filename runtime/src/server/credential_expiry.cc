#include "server/credential_expiry.h"

#include "base/time.h"

namespace krpc::internal {
namespace {

// A client that has been silent this long is unlikely to have a call on its way.
constexpr Duration kQuiet = std::chrono::milliseconds(100);
constexpr Duration kLookPeriodAfterGrace = std::chrono::seconds(1);

}  // namespace

void CredentialExpiry::StartForToldClient(Duration lifetime) {
  refuses_from_ = After(After(loop_->Now(), lifetime), kGrace);
  if (refuses_from_ != kNoDeadline) LookAt(refuses_from_);
}

void CredentialExpiry::Start(Duration lifetime, Recheck recheck) {
  const TimePoint expires = After(loop_->Now(), lifetime);
  refuses_from_ = After(expires, kGrace);
  first_refusal_at_ = kNoDeadline;
  recheck_ = std::move(recheck);
  timer_.Cancel();
  if (expires != kNoDeadline) timer_.Set(expires, [this] { recheck_ ? StartRecheck() : Look(); });
}

void CredentialExpiry::Stop() {
  timer_.Cancel();
  rechecking_ = nullptr;
}

void CredentialExpiry::StartRecheck() {
  LookAt(refuses_from_);  // In case it never returns.
  rechecking_ = pool_.Run<Result<Duration>>(loop_, recheck_, [this](const Result<Duration>& lifetime) {
    lifetime.ok() ? Start(*lifetime, recheck_) : Look();
  });
}

void CredentialExpiry::LookAt(TimePoint when) {
  timer_.Set(when, [this] { Look(); });
}

void CredentialExpiry::Look() {
  const TimePoint now = loop_->Now();
  const bool in_grace = now < refuses_from_;
  // Calls that are held may finish, unless they keep the client on a connection where all its others are refused.
  const bool is_stuck = After(first_refusal_at_, kGrace) <= now;
  if (is_stuck || (is_idle_() && (!in_grace || last_call_at_ + kQuiet <= now))) {
    Stop();
    return close_();
  }
  LookAt(now + (in_grace ? kQuiet : kLookPeriodAfterGrace));
}

}  // namespace krpc::internal
