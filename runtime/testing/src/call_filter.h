#pragma once

#include <krpc/clock.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "frame_start.h"
#include "rule_book.h"

namespace krpc::testing::internal {

// What is done to the frames of one call, in one direction.
struct Fault {
  std::shared_ptr<const RuleState> rule;  // Null for none.
  uint64_t bytes_passed = 0;
};

// A call that has not been answered. Each fault is decided once, at the first frame that way.
struct OpenCall {
  Method method;  // A reply does not name it.
  bool is_stream = false;
  std::optional<Fault> of_requests{};
  std::optional<Fault> of_replies{};
};

// What the two directions of a connection share.
struct Conversation {
  Route route;
  bool negotiating = true;
  std::map<int32_t, OpenCall> unanswered{};
};

// Applies the rules for calls to one direction of a connection. Only a delayed frame is gathered; the others stream
// through. From the first thing that is not a frame, such as ciphertext, all bytes pass untouched.
class CallFilter {
 public:
  CallFilter(Target target, Conversation& conversation, RuleBook& rules);

  // Each appends what may go on to `output`.
  void Feed(std::string_view input, TimePoint now, std::string& output);
  void ReleaseDue(TimePoint now, std::string& output);

  // The start of a frame whose header never came in full.
  std::string TakeUnread() { return std::exchange(unread_, {}); }

  // A rule has cut the connection, after the bytes already output.
  bool is_cut() const { return mode_ == Mode::kCut; }

  // Whether it holds frames that time alone will release. They cannot be put in the middle of another frame.
  bool is_waiting() const { return !held_.empty() && !IsOutputInFrame(); }
  TimePoint next_due() const { return is_waiting() ? held_.begin()->first : kNoDeadline; }
  size_t held_bytes() const { return held_bytes_; }

 private:
  enum class Mode { kBetweenFrames, kPassing, kDropping, kHolding, kCutting, kCut };

  struct HeldFrame {
    int32_t call_id;
    std::shared_ptr<const RuleState> rule;
    std::string bytes{};
  };

  bool IsOutputInFrame() const { return mode_ == Mode::kPassing || mode_ == Mode::kCutting || is_cut(); }
  bool BeginFrame(std::string_view bytes, TimePoint now);
  OpenCall* CallOf(const FrameStart& frame);
  void Apply(Fault& fault, const FrameStart& frame, bool more_may_follow, TimePoint now);
  void FollowHeldRequest(int32_t call_id);
  void Hold(int32_t call_id, TimePoint due, std::shared_ptr<const RuleState> rule);
  void Take(std::string_view piece, std::string& output);
  void HastenFramesOfRemovedRules(TimePoint now);

  const Target target_;
  Conversation& conversation_;
  RuleBook& rules_;
  uint64_t rules_version_ = 0;

  Mode mode_ = Mode::kBetweenFrames;
  bool unreadable_ = false;
  bool has_dropped_ = false;
  uint64_t bytes_left_ = 0;  // In this mode.
  std::string unread_;       // Less than a header.

  std::multimap<TimePoint, HeldFrame> held_;
  HeldFrame* gathering_ = nullptr;  // In mode kHolding.
  size_t held_bytes_ = 0;
};

}  // namespace krpc::testing::internal
