#include "client/roster.h"

#include <algorithm>

namespace krpc::internal {
namespace {

// With these many, an address's share of the keys is typically within a tenth of an even one.
constexpr uint64_t kPointsOnRing = 160;

constexpr size_t kLeaderSlots = 1024;
constexpr uint64_t kLeaderIndexMask = (uint64_t{1} << 24) - 1;

}  // namespace

// The last step of SplitMix64.
uint64_t Scramble(uint64_t value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
  value = (value ^ value >> 27) * 0x94d049bb133111ebU;
  return value ^ value >> 31;
}

// FNV-1a, whose high bits need the scrambling.
uint64_t StableHash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return Scramble(hash);
}

size_t Roster::PlaceOnRing(std::string_view key) const {
  std::call_once(ring_made_, [this] {
    decltype(ring_) ring;
    ring.reserve(size() * kPointsOnRing);
    for (uint32_t index = 0; index < size(); ++index) {
      const uint64_t seed = StableHash(backends_[index]->address().ToString());
      for (uint64_t point = 0; point < kPointsOnRing; ++point) ring.emplace_back(Scramble(seed + point) >> 32, index);
    }
    std::ranges::sort(ring);
    ring_ = std::move(ring);
  });
  const auto point = static_cast<uint32_t>(StableHash(key) >> 32);
  return std::ranges::lower_bound(ring_, std::pair(point, uint32_t{0})) - ring_.begin();
}

std::optional<size_t> Roster::LeaderOf(uint64_t subject) const {
  const uint64_t slot = leaders_[subject % leaders_.size()].load(std::memory_order_relaxed);
  if (((slot ^ subject) & ~kLeaderIndexMask) != 0) return std::nullopt;
  return slot & kLeaderIndexMask;
}

void Roster::NoteLeader(uint64_t subject, size_t index) const {
  std::call_once(leaders_made_, [this] { leaders_ = std::vector<std::atomic<uint64_t>>(kLeaderSlots); });
  leaders_[subject % leaders_.size()].store((subject & ~kLeaderIndexMask) | (index & kLeaderIndexMask),
                                            std::memory_order_relaxed);
  has_leaders_.store(true, std::memory_order_release);
}

RosterView::RosterView(std::shared_ptr<const Roster> all, std::vector<size_t> usable, size_t sticky)
    : roster(std::move(all)), eligible(std::move(usable)), is_eligible(roster->size()), preferred(sticky) {
  candidates.reserve(eligible.size());
  for (const size_t index : eligible) {
    candidates.push_back(&(*roster)[index]);
    is_eligible[index] = true;
  }
}

}  // namespace krpc::internal
