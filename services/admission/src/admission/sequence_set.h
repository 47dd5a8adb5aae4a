#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>

namespace krpc::admission::internal {

// A set of numbers kept as runs, so that all the requests that have ended take as much room as the gaps between them.
class SequenceSet {
 public:
  bool Contains(uint64_t number) const {
    const auto after = runs_.upper_bound(number);
    return after != runs_.begin() && number < std::prev(after)->second;
  }

  // Adds `first` up to but not including `end`.
  void Add(uint64_t first, uint64_t end) {
    if (first >= end) return;
    auto next = runs_.upper_bound(first);
    const bool extends = next != runs_.begin() && std::prev(next)->second >= first;
    const auto run = extends ? std::prev(next) : runs_.emplace_hint(next, first, end);
    for (; next != runs_.end() && next->first <= end; next = runs_.erase(next)) end = std::max(end, next->second);
    run->second = std::max(run->second, end);
  }

  size_t gaps() const { return runs_.empty() ? 0 : runs_.size() - 1; }

 private:
  std::map<uint64_t, uint64_t> runs_;
};

}  // namespace krpc::admission::internal
