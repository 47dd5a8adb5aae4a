#pragma once

#include <krpc/clock.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "call_filter.h"
#include "rule_book.h"

namespace krpc::testing::internal {

// One direction of a connection, with no socket or clock. Bytes meet the rules for calls as they enter, and those for
// the link as they leave.
class Pipe {
 public:
  struct Output {
    enum class Kind { kNothing, kBytes, kEnd, kCut };

    Kind kind;
    std::string_view bytes{};
  };

  Pipe(Target target, Conversation& conversation, RuleBook& rules, size_t max_held_bytes);

  bool HasRoom() const;
  void Put(std::string_view bytes, TimePoint now);
  void PutEnd() { ended_ = true; }

  // What the receiver is to get next. Bytes stay until they are consumed.
  Output Peek(TimePoint now);
  void Consume(size_t bytes);

  // When time may change the last answer of Peek.
  TimePoint next_due() const { return next_due_; }

 private:
  struct Chunk {
    TimePoint entered;
    std::string bytes;
  };

  struct LinkFault {
    std::shared_ptr<RuleState> rule;
    bool counted = false;
    size_t bytes_carried = 0;

    void CountHit();
  };

  void Enqueue(std::string bytes, TimePoint now);
  void UpdateFaults();
  bool IsBlocked();
  TimePoint ArrivalOf(const Chunk& chunk);
  Output UpToCut(std::string_view bytes);

  const std::string& sender_;
  const std::string& receiver_;
  RuleBook& rules_;
  const size_t max_held_bytes_;

  CallFilter filter_;
  std::deque<Chunk> queue_;
  size_t consumed_ = 0;  // Of the first chunk.
  size_t queued_bytes_ = 0;
  bool ended_ = false;
  TimePoint next_due_ = kNoDeadline;

  std::vector<LinkFault> faults_;
  uint64_t rules_version_ = 0;
};

}  // namespace krpc::testing::internal
