#pragma once

#include <cstddef>
#include <utility>

#include "server/inbound_call.h"

namespace krpc::internal {

// Calls in order, linked through themselves, so that to move one cannot fail. A call is in at most one list.
class CallList {
 public:
  CallList() = default;
  CallList(CallList&& other) noexcept
      : first_(std::exchange(other.first_, nullptr)), last_(other.last_), size_(std::exchange(other.size_, 0)) {}

  bool empty() const { return first_ == nullptr; }
  size_t size() const { return size_; }
  // Null if it is empty.
  InboundCall* front() const { return first_; }

  void Push(InboundCall* call) {
    call->next_in_list_ = nullptr;
    (empty() ? first_ : last_->next_in_list_) = call;
    last_ = call;
    ++size_;
  }

  InboundCall* Pop() {
    --size_;
    return std::exchange(first_, first_->next_in_list_);
  }

 private:
  InboundCall* first_ = nullptr;
  InboundCall* last_ = nullptr;
  size_t size_ = 0;
};

}  // namespace krpc::internal
