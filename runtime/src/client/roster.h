// What a caller needs to choose an address. None of it is locked, as an AddressGroup replaces it and never changes it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "client/backend.h"

namespace krpc::internal {

// Both are the same in every process and release, so that all clients agree on where a key belongs.
uint64_t StableHash(std::string_view bytes);
uint64_t Scramble(uint64_t value);

// The backends of a group, in the order in which they were given. Any thread may call it.
class Roster {
 public:
  explicit Roster(std::vector<std::shared_ptr<Backend>> backends) : backends_(std::move(backends)) {}

  const std::vector<std::shared_ptr<Backend>>& backends() const { return backends_; }
  size_t size() const { return backends_.size(); }
  Backend& operator[](size_t index) const { return *backends_[index]; }

  // The first backend after `key` on a ring of hashes for which `is_wanted`, which must hold for one.
  size_t OwnerOf(std::string_view key, const auto& is_wanted) const {
    size_t place = PlaceOnRing(key);
    while (!is_wanted(ring_[place % ring_.size()].second)) ++place;
    return ring_[place % ring_.size()].second;
  }

  // Where redirects have led, by a hash of what was called. To forget one costs only another redirect.
  bool has_leaders() const { return has_leaders_.load(std::memory_order_acquire); }
  // Only if it has some.
  std::optional<size_t> LeaderOf(uint64_t subject) const;
  void NoteLeader(uint64_t subject, size_t index) const;

 private:
  size_t PlaceOnRing(std::string_view key) const;

  const std::vector<std::shared_ptr<Backend>> backends_;

  mutable std::once_flag ring_made_;
  mutable std::vector<std::pair<uint32_t, uint32_t>> ring_;  // Points and their backends, in order.

  mutable std::once_flag leaders_made_;
  mutable std::atomic<bool> has_leaders_ = false;
  mutable std::vector<std::atomic<uint64_t>> leaders_;  // The high bits of a subject, and its backend.
};

// Which of a roster's backends calls may be given to.
struct RosterView {
  RosterView(std::shared_ptr<const Roster> all, std::vector<size_t> usable, size_t sticky);

  std::shared_ptr<const Roster> roster;
  std::vector<size_t> eligible;                     // Ascending.
  std::vector<const CandidateAddress*> candidates;  // The same ones.
  std::vector<bool> is_eligible;
  size_t preferred;  // The place in `eligible` of the one for Balancing::kSticky.
};

}  // namespace krpc::internal
