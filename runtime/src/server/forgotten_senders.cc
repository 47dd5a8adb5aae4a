#include "server/forgotten_senders.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/time.h"

namespace krpc::internal {

ForgottenSenders::ForgottenSenders(size_t max_bytes, Duration lifetime)
    : cell_count_(std::max<size_t>(max_bytes / 2 / sizeof(uint32_t), 1)), lifetime_(lifetime) {}

void ForgottenSenders::Add(uint64_t sender_hash, int64_t end, TimePoint now) {
  Age(now);
  newer_.resize(cell_count_);
  const auto stored = static_cast<uint32_t>(std::clamp<int64_t>(end, 1, UINT32_MAX));
  for (const size_t cell : CellsOf(sender_hash)) newer_[cell] = std::max(newer_[cell], stored);
}

int64_t ForgottenSenders::EndOf(uint64_t sender_hash, TimePoint now) {
  Age(now);
  uint32_t end = 0;
  for (const Cells* cells : {&newer_, &older_}) {
    if (cells->empty()) continue;
    uint32_t least = UINT32_MAX;
    for (const size_t cell : CellsOf(sender_hash)) least = std::min(least, (*cells)[cell]);
    end = std::max(end, least);
  }
  if (end == 0) return INT64_MIN;
  return end == UINT32_MAX ? INT64_MAX : end;
}

std::array<size_t, 3> ForgottenSenders::CellsOf(uint64_t sender_hash) const {
  return {sender_hash % cell_count_, std::rotr(sender_hash, 21) % cell_count_,
          std::rotr(sender_hash, 42) % cell_count_};
}

void ForgottenSenders::Age(TimePoint now) {
  if (now < After(newer_since_, lifetime_)) return;
  older_ = std::exchange(newer_, {});
  newer_since_ = now;
}

}  // namespace krpc::internal
