#include "pipe.h"

#include <algorithm>
#include <utility>

namespace krpc::testing::internal {

Pipe::Pipe(Target target, Conversation& conversation, RuleBook& rules, size_t max_held_bytes)
    : sender_(target == Target::kRequests ? conversation.route.caller : conversation.route.server),
      receiver_(target == Target::kRequests ? conversation.route.server : conversation.route.caller),
      rules_(rules),
      max_held_bytes_(max_held_bytes),
      filter_(target, conversation, rules) {}

// A frame that is passing must be read to its end, or the delayed ones could never follow it.
bool Pipe::HasRoom() const {
  return !filter_.is_cut() && queued_bytes_ <= max_held_bytes_ &&
         (!filter_.is_waiting() || filter_.held_bytes() <= max_held_bytes_);
}

void Pipe::Put(std::string_view bytes, TimePoint now) {
  std::string passed;
  filter_.Feed(bytes, now, passed);
  Enqueue(std::move(passed), now);
}

void Pipe::Enqueue(std::string bytes, TimePoint now) {
  if (bytes.empty()) return;
  queued_bytes_ += sizeof(Chunk) + bytes.size();
  queue_.push_back({now, std::move(bytes)});
}

Pipe::Output Pipe::Peek(TimePoint now) {
  std::string released;
  filter_.ReleaseDue(now, released);
  Enqueue(std::move(released), now);
  next_due_ = filter_.next_due();

  const bool is_closing = filter_.is_cut() || (ended_ && !filter_.is_waiting());
  if (is_closing) Enqueue(filter_.TakeUnread(), now);
  if (queue_.empty() && !is_closing) return {Output::Kind::kNothing};
  UpdateFaults();
  if (IsBlocked()) return {Output::Kind::kNothing};
  if (queue_.empty()) return {filter_.is_cut() ? Output::Kind::kCut : Output::Kind::kEnd};
  if (const TimePoint arrival = ArrivalOf(queue_.front()); arrival > now) {
    next_due_ = std::min(next_due_, arrival);
    return {Output::Kind::kNothing};
  }
  return UpToCut(std::string_view(queue_.front().bytes).substr(consumed_));
}

void Pipe::Consume(size_t bytes) {
  for (LinkFault& fault : faults_) fault.bytes_carried += bytes;
  consumed_ += bytes;
  if (consumed_ < queue_.front().bytes.size()) return;
  queued_bytes_ -= sizeof(Chunk) + std::exchange(consumed_, 0);
  queue_.pop_front();
}

void Pipe::LinkFault::CountHit() {
  if (!std::exchange(counted, true)) ++rule->hits;
}

// A rule's id is the version that added it.
void Pipe::UpdateFaults() {
  if (rules_version_ == rules_.version()) return;
  std::erase_if(faults_, [this](const LinkFault& fault) { return rules_.IsRemoved(*fault.rule); });
  const RuleBook::Rules& all = rules_.link_rules();
  for (auto added = all.upper_bound(rules_version_); added != all.end(); ++added) {
    if (added->second->link.Carries(sender_, receiver_)) faults_.push_back({added->second});
  }
  rules_version_ = rules_.version();
}

bool Pipe::IsBlocked() {
  bool blocked = false;
  for (LinkFault& fault : faults_) {
    if (fault.rule->effect != Effect::kBlock) continue;
    fault.CountHit();
    blocked = true;
  }
  return blocked;
}

TimePoint Pipe::ArrivalOf(const Chunk& chunk) {
  TimePoint arrival = chunk.entered;
  for (LinkFault& fault : faults_) {
    if (fault.rule->effect != Effect::kDelay) continue;
    fault.CountHit();
    arrival = After(arrival, fault.rule->delay);
  }
  return arrival;
}

Pipe::Output Pipe::UpToCut(std::string_view bytes) {
  for (LinkFault& fault : faults_) {
    if (fault.rule->effect != Effect::kCut) continue;
    bytes = bytes.substr(0, fault.rule->cut_after - fault.bytes_carried);
    if (bytes.empty()) {
      fault.CountHit();
      rules_.Remove(*fault.rule);
      return {Output::Kind::kCut};
    }
  }
  return {Output::Kind::kBytes, bytes};
}

}  // namespace krpc::testing::internal
