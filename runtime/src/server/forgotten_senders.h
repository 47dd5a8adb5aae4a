#pragma once

#include <krpc/clock.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace krpc::internal {

// How far the numbering of each forgotten sender had got, in fixed memory: a count-min sketch that keeps maxima. It may
// answer too high, for a sender that collides with others, but never too low. Its owner locks it.
class ForgottenSenders {
 public:
  // Takes `max_bytes` from the first Add on. A sender is kept for at least `lifetime`.
  ForgottenSenders(size_t max_bytes, Duration lifetime);

  // `end` is above every seq_no that the sender has used.
  void Add(uint64_t sender_hash, int64_t end, TimePoint now);

  // INT64_MIN if the sender is certainly not among them.
  int64_t EndOf(uint64_t sender_hash, TimePoint now);

 private:
  using Cells = std::vector<uint32_t>;  // Empty, or `cell_count_` of them.

  std::array<size_t, 3> CellsOf(uint64_t sender_hash) const;
  void Age(TimePoint now);

  const size_t cell_count_;
  const Duration lifetime_;
  Cells newer_;
  Cells older_;
  TimePoint newer_since_{};
};

}  // namespace krpc::internal
