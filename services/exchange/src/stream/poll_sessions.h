#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "common/afterwards.h"
#include "stream/registry.h"

namespace krpc::exchange::internal {

// Serves PollChannels: gives each poll to the registry, and sends the answers back on the few calls that it holds for
// each sending manager. Peer is the other end. Any thread may call it.
class PollSessions : public std::enable_shared_from_this<PollSessions> {
 public:
  struct Call {
    // A failure means that the server is too busy.
    std::function<void(Result<PollChannelsResponsePB>)> reply;
    // Whether no further call can follow it, as when the server drains. It is asked under the lock, before `reply`.
    std::function<bool()> is_last;
  };

  explicit PollSessions(std::shared_ptr<Registry> registry) : registry_(std::move(registry)) {}

  void OnCall(const PollChannelsRequestPB& request, Call call);

 private:
  // One epoch of a session. It lasts while it has a poll, an answer or a call.
  struct Session {
    uint64_t token = 0;
    uint64_t epoch = 0;
    TimePoint called_at{};
    size_t unanswered = 0;
    std::deque<PollAnswerPB> answers{};
    size_t answer_wire_bytes = 0;
    std::deque<Call> calls{};
    // The caller has been asked for another call, and has not made it yet.
    bool call_expected = false;
    // Calls whose polls are being given to the registry. Answers wait for them, so that they go together.
    size_t arriving = 0;
    bool ended = false;
  };

  Result<std::shared_ptr<Session>> Admit(const PollChannelsRequestPB& request);
  void OnAnswer(Session& session, uint64_t id, Result<StreamResponsePB> response);
  void OnSweep();

  // These need the lock, and the caller must share the session.
  void Flush(Session& session, common::Afterwards& afterwards);
  // How much the next call may carry. 0 if it must be kept.
  size_t RoomInNextCall(const Session& session) const;
  void End(Session& session, common::Afterwards& afterwards);
  void KeepSweeping();

  const std::shared_ptr<Registry> registry_;

  std::mutex mutex_;  // Guards the sessions, and what follows.
  std::map<uint64_t, std::shared_ptr<Session>> sessions_;
  size_t answer_bytes_ = 0;
  bool sweeping_ = false;
};

}  // namespace krpc::exchange::internal
