#include "stream/poll_sessions.h"

#include <algorithm>
#include <utility>

#include "base/time.h"

namespace krpc::exchange::internal {
namespace {

// While answers that no call has fetched take this much, new polls are refused.
constexpr size_t kMostAnswerBytes = size_t{64} << 20;

// For the last call that a caller can make. Over 100,000 channels can be told that their receivers have closed.
constexpr size_t kLastCallBytes = size_t{4} << 20;

size_t MemoryOf(const PollAnswerPB& answer) {
  return sizeof(PollAnswerPB) + sizeof(StreamResponsePB) + answer.ByteSizeLong();
}

}  // namespace

void PollSessions::OnCall(const PollChannelsRequestPB& request, Call call) {
  const Result<std::shared_ptr<Session>> admitted = Admit(request);
  if (!admitted.ok()) return call.reply(admitted.status());
  const std::shared_ptr<Session>& session = *admitted;
  for (const PollPB& poll : request.polls()) {
    registry_->OnPoll(poll.request(), [weak = weak_from_this(), weak_session = std::weak_ptr(session),
                                       id = poll.id()](Result<StreamResponsePB> response) {
      const std::shared_ptr<PollSessions> self = weak.lock();
      const std::shared_ptr<Session> asker = weak_session.lock();
      if (self != nullptr && asker != nullptr) self->OnAnswer(*asker, id, std::move(response));
    });
  }
  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  --session->arriving;
  session->call_expected = false;
  session->calls.push_back(std::move(call));
  Flush(*session, afterwards);
}

Result<std::shared_ptr<PollSessions::Session>> PollSessions::Admit(const PollChannelsRequestPB& request) {
  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  if (const auto found = sessions_.find(request.session()); found != sessions_.end()) {
    const std::shared_ptr<Session> known = found->second;
    if (request.epoch() < known->epoch) return Status::ServiceUnavailable("the caller has given up on this call");
    if (request.epoch() > known->epoch) End(*known, afterwards);
  }
  if (!request.polls().empty() && answer_bytes_ >= kMostAnswerBytes) {
    return Status::ServiceUnavailable("too many answers to polls have not been fetched");
  }
  std::shared_ptr<Session>& session = sessions_[request.session()];
  if (session == nullptr) session = std::make_shared<Session>(Session{request.session(), request.epoch()});
  session->called_at = registry_->shared()->Now();
  session->unanswered += request.polls_size();
  ++session->arriving;
  KeepSweeping();
  return session;
}

void PollSessions::OnAnswer(Session& session, uint64_t id, Result<StreamResponsePB> response) {
  PollAnswerPB answer;
  answer.set_id(id);
  if (response.ok()) {
    *answer.mutable_response() = std::move(*response);
  } else {
    common::ToProto(response.status(), answer.mutable_refusal());
  }
  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  if (session.ended) return;
  --session.unanswered;
  answer_bytes_ += MemoryOf(answer);
  session.answer_wire_bytes += answer.ByteSizeLong();
  session.answers.push_back(std::move(answer));
  if (session.arriving == 0) Flush(session, afterwards);
}

void PollSessions::Flush(Session& session, common::Afterwards& afterwards) {
  // No more calls are held than could be answered, so that they do not keep a server from shutting down.
  const auto calls_wanted = [&session] {
    return std::min(kMostHeldPollCalls, session.unanswered + session.answers.size());
  };
  while (!session.calls.empty() && (!session.answers.empty() || session.calls.size() > calls_wanted())) {
    const size_t room = RoomInNextCall(session);
    if (room == 0) break;
    PollChannelsResponsePB response;
    size_t bytes = 0;
    for (; !session.answers.empty() && bytes < room; session.answers.pop_front()) {
      bytes += session.answers.front().ByteSizeLong();
      answer_bytes_ -= MemoryOf(session.answers.front());
      *response.add_answers() = std::move(session.answers.front());
    }
    session.answer_wire_bytes -= bytes;
    auto reply = std::move(session.calls.front().reply);
    session.calls.pop_front();
    response.set_call_again(session.calls.size() < calls_wanted());
    session.call_expected |= response.call_again();
    response.set_manager_token(registry_->token());
    afterwards.Run(
        [reply = std::move(reply), response = std::move(response)]() mutable { reply(std::move(response)); });
  }
  if (!session.ended && calls_wanted() == 0 && session.arriving == 0) sessions_.erase(session.token);
}

// A server that drains refuses the call that is expected. So until that comes, the last one that is held goes only with
// the answers to all polls, or else some channels would never hear that their receivers have closed.
size_t PollSessions::RoomInNextCall(const Session& session) const {
  if (session.calls.size() > 1) return kPollCallBytes;
  if (session.unanswered == 0) {
    if (session.answer_wire_bytes <= kPollCallBytes) return kPollCallBytes;
    // Only then, because a large reply would move the caller's later polls to the lanes of bulk calls.
    if (session.calls.front().is_last()) return kLastCallBytes;
  }
  if (!session.call_expected) return kPollCallBytes;
  const SharedState& shared = *registry_->shared();
  const bool given_up = (shared.Now() - session.called_at) / 2 >= shared.options.heartbeat_interval;
  return given_up ? kLastCallBytes : 0;
}

void PollSessions::End(Session& session, common::Afterwards& afterwards) {
  session.ended = true;
  session.unanswered = 0;
  for (const PollAnswerPB& answer : session.answers) answer_bytes_ -= MemoryOf(answer);
  session.answers.clear();
  session.answer_wire_bytes = 0;
  sessions_.erase(session.token);
  Flush(session, afterwards);
}

void PollSessions::KeepSweeping() {
  if (sessions_.empty() || std::exchange(sweeping_, true)) return;
  const SharedState& shared = *registry_->shared();
  // A manager with a mistake in its options has no receivers, but it can still be called.
  const Duration interval = std::max<Duration>(shared.options.heartbeat_interval, std::chrono::milliseconds(1));
  shared.io_threads->RunAfter(interval, [weak = weak_from_this()] {
    if (const std::shared_ptr<PollSessions> self = weak.lock()) self->OnSweep();
  });
}

// Forgets the callers that have gone. One that is there calls at each heartbeat, as its polls are answered then.
void PollSessions::OnSweep() {
  common::Afterwards afterwards;
  const std::lock_guard lock(mutex_);
  const SharedState& shared = *registry_->shared();
  for (const auto& [token, session] : std::map(sessions_)) {  // A copy, as each may be erased.
    if (shared.Now() >= krpc::internal::After(session->called_at, shared.options.silence_timeout)) {
      End(*session, afterwards);
    } else if (session->arriving == 0) {
      Flush(*session, afterwards);
    }
  }
  sweeping_ = false;
  KeepSweeping();
}

}  // namespace krpc::exchange::internal
