#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "call/head.h"

namespace krpc::internal {

// The methods of one peer that have lately given bulk responses, and are likely to again. Any thread may call it. To
// forget one only leaves its next call among the small ones.
class BulkMethods {
 public:
  static uint64_t KeyOf(const RequestHead& head) {
    return (std::hash<std::string_view>()(head.method) + head.service.size() * 0x9e3779b97f4a7c15U) & ~kCreditMask;
  }

  bool Contains(uint64_t key) const { return CreditOf(key) > 0; }

  void NoteResponse(uint64_t key, size_t bytes) {
    const uint64_t before = CreditOf(key);
    const uint64_t after = bytes >= kBulkBytes ? kCreditMask : before - (before > 0 ? 1 : 0);
    if (after != before) slots_[IndexOf(key)].store(key | after, std::memory_order_relaxed);
  }

 private:
  // The low bits of a slot count the small responses that it takes to forget the method.
  static constexpr uint64_t kCreditMask = 7;
  static constexpr size_t kSlots = 16;

  static size_t IndexOf(uint64_t key) { return (key >> 32) % kSlots; }

  uint64_t CreditOf(uint64_t key) const {
    const uint64_t slot = slots_[IndexOf(key)].load(std::memory_order_relaxed);
    return (slot & ~kCreditMask) == key ? slot & kCreditMask : 0;
  }

  std::array<std::atomic<uint64_t>, kSlots> slots_{};
};

}  // namespace krpc::internal
