#include "call_filter.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "wire/krpc/protocol.h"

namespace krpc::testing::internal {
namespace {

using krpc::internal::kConnectionHeader;
using krpc::internal::kFarewellCallId;
using krpc::internal::kNegotiationCallId;

// Twice what a server allows by default. Past it the oldest call is forgotten, and its reply meets no rule.
constexpr size_t kMaxUnansweredCalls = 131'072;

}  // namespace

CallFilter::CallFilter(Target target, Conversation& conversation, RuleBook& rules)
    : target_(target), conversation_(conversation), rules_(rules) {
  if (target == Target::kRequests) {
    mode_ = Mode::kPassing;
    bytes_left_ = kConnectionHeader.size();
  }
}

void CallFilter::Feed(std::string_view input, TimePoint now, std::string& output) {
  if (!unread_.empty()) input = unread_.append(input);
  while (!input.empty() && !is_cut()) {
    if (mode_ == Mode::kBetweenFrames) {
      ReleaseDue(now, output);
      if (!BeginFrame(input, now)) break;
    }
    const std::string_view piece = input.substr(0, std::min<uint64_t>(bytes_left_, input.size()));
    input.remove_prefix(piece.size());
    Take(piece, output);
  }
  if (unreadable_) rules_.NoteUnreadable(target_, conversation_.route);
  unread_ = is_cut() ? std::string() : std::string(input);
}

// Chooses the mode for the frame that starts `bytes`. False if more of it is needed.
bool CallFilter::BeginFrame(std::string_view bytes, TimePoint now) {
  const FrameStart frame = ReadFrameStart(bytes, target_, conversation_.negotiating);
  if (frame.kind == FrameStart::Kind::kIncomplete) return false;
  mode_ = Mode::kPassing;
  if (frame.kind == FrameStart::Kind::kUnreadable) {
    unreadable_ = true;
    bytes_left_ = std::numeric_limits<uint64_t>::max();
    return true;
  }
  bytes_left_ = frame.frame_bytes;
  // It says that a call with no answer did not run, which holds only if every answer before it has arrived.
  if (frame.call_id == kFarewellCallId && (has_dropped_ || !held_.empty())) mode_ = Mode::kDropping;
  if (frame.call_id != kNegotiationCallId) conversation_.negotiating = false;
  if (frame.call_id < 0) return true;

  const bool is_request = target_ == Target::kRequests;
  OpenCall* const call = CallOf(frame);
  if (call == nullptr || (is_request && !frame.method && !call->is_stream)) {
    if (is_request) FollowHeldRequest(frame.call_id);
    return true;
  }
  std::optional<Fault>& fault = is_request ? call->of_requests : call->of_replies;
  if (!fault) fault = {rules_.Apply(target_, conversation_.route, call->method)};
  const bool is_answer = !is_request && !frame.is_within_stream;
  if (fault->rule != nullptr) Apply(*fault, frame, call->is_stream && !is_answer, now);
  if (is_answer || (is_request && mode_ == Mode::kDropping)) conversation_.unanswered.erase(frame.call_id);
  return true;
}

OpenCall* CallFilter::CallOf(const FrameStart& frame) {
  std::map<int32_t, OpenCall>& unanswered = conversation_.unanswered;
  if (frame.method) {
    if (unanswered.size() >= kMaxUnansweredCalls) unanswered.erase(unanswered.begin());
    return &(unanswered[frame.call_id] = {*frame.method, frame.opens_stream});
  }
  const auto found = unanswered.find(frame.call_id);
  return found != unanswered.end() ? &found->second : nullptr;
}

// All frames of a stream meet the same fault, since a gap or another order is nothing that a network could cause.
void CallFilter::Apply(Fault& fault, const FrameStart& frame, bool more_may_follow, TimePoint now) {
  const RuleState& rule = *fault.rule;
  if (rule.effect == Effect::kDelay) {
    Hold(frame.call_id, rules_.IsRemoved(rule) ? now : After(now, rule.delay), fault.rule);
  } else if (rule.effect != Effect::kCut) {
    mode_ = Mode::kDropping;
  } else if (more_may_follow && fault.bytes_passed + frame.frame_bytes < rule.cut_after) {
    fault.bytes_passed += frame.frame_bytes;
  } else {
    mode_ = Mode::kCutting;
    bytes_left_ = std::min<uint64_t>(bytes_left_, rule.cut_after - fault.bytes_passed);
  }
}

// A later frame of a call, such as its cancellation, must not overtake the request.
void CallFilter::FollowHeldRequest(int32_t call_id) {
  const auto request = std::ranges::find_if(held_, [&](const auto& held) { return held.second.call_id == call_id; });
  if (request != held_.end()) Hold(call_id, request->first, request->second.rule);
}

void CallFilter::Hold(int32_t call_id, TimePoint due, std::shared_ptr<const RuleState> rule) {
  mode_ = Mode::kHolding;
  gathering_ = &held_.emplace(due, HeldFrame{call_id, std::move(rule)})->second;
  held_bytes_ += sizeof(HeldFrame);
}

void CallFilter::Take(std::string_view piece, std::string& output) {
  has_dropped_ |= mode_ == Mode::kDropping;
  if (mode_ == Mode::kHolding) {
    gathering_->bytes += piece;
    held_bytes_ += piece.size();
  } else if (mode_ != Mode::kDropping) {
    output += piece;
  }
  bytes_left_ -= piece.size();
  if (bytes_left_ > 0) return;
  mode_ = mode_ == Mode::kCutting ? Mode::kCut : Mode::kBetweenFrames;
  gathering_ = nullptr;
}

void CallFilter::ReleaseDue(TimePoint now, std::string& output) {
  if (std::exchange(rules_version_, rules_.version()) != rules_.version()) HastenFramesOfRemovedRules(now);
  while (is_waiting() && next_due() <= now) {
    const HeldFrame& frame = held_.begin()->second;
    output += frame.bytes;
    held_bytes_ -= sizeof(HeldFrame) + frame.bytes.size();
    if (&frame == gathering_) {
      mode_ = Mode::kPassing;
      gathering_ = nullptr;
    }
    held_.erase(held_.begin());
  }
}

void CallFilter::HastenFramesOfRemovedRules(TimePoint now) {
  for (auto next = held_.upper_bound(now); next != held_.end();) {
    const auto frame = next++;
    if (!rules_.IsRemoved(*frame->second.rule)) continue;
    auto node = held_.extract(frame);  // The frame keeps its address, which gathering_ may hold.
    node.key() = now;
    held_.insert(std::move(node));
  }
}

}  // namespace krpc::testing::internal
