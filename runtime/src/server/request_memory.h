#pragma once

#include <google/protobuf/arena.h>
#include <google/protobuf/message_lite.h>

#include <atomic>
#include <cstddef>

#include "call/payload.h"

namespace krpc::internal {

// Parses one call's request within the memory budget, and counts what that allocates for as long as it lives.
//
// A large request is measured, and its memory is reserved, before it is parsed. A small one is parsed at once, and is
// measured only if it proves large or its call outlives its handler, so that quick calls pay nothing. What is not
// counted is thus at most one small request for each running handler.
class RequestMemory {
 public:
  // `request` and its pool must outlast this.
  explicit RequestMemory(Payload& request) : request_(request), frame_bytes_(request.bytes_counted()) {}
  RequestMemory(const RequestMemory&) = delete;
  RequestMemory& operator=(const RequestMemory&) = delete;
  ~RequestMemory() { ReleaseParsed(); }

  // Parses into `message`, which is on `arena`. ServiceUnavailable if the memory cannot be had now, InvalidArgument if
  // it never can, and Corruption if the request is not a `message`. `may_overdraw` rules out the first.
  Status Parse(google::protobuf::MessageLite& message, const google::protobuf::Arena& arena, bool may_overdraw);

  // Call it when what was parsed has been freed.
  void ReleaseParsed() { SetParsedBytes(0); }

  // Call it when the handler has returned and the call lives on.
  void CountSmallRequest();

  // Any one thread may call this while another calls the above.
  void DropSidecars();

  // For the frame and what was parsed from it. Any thread may call it.
  size_t bytes_counted() const {
    return frame_bytes_.load(std::memory_order_relaxed) + parsed_bytes_.load(std::memory_order_relaxed);
  }

 private:
  Status ParseLarge(google::protobuf::MessageLite& message, const google::protobuf::Arena& arena, bool may_overdraw);
  Status Reserve(size_t parsed_bytes, bool may_overdraw);
  void FinishCounting(size_t parsed_bytes);

  void SetParsedBytes(size_t bytes) {
    const size_t before = parsed_bytes_.load(std::memory_order_relaxed);
    if (bytes == before) return;
    request_.pool().Charge(static_cast<ptrdiff_t>(bytes - before));
    parsed_bytes_.store(bytes, std::memory_order_relaxed);
  }

  Payload& request_;
  std::atomic<size_t> frame_bytes_;
  std::atomic<size_t> parsed_bytes_ = 0;

  // A small request that has been parsed and not yet counted, and what it took of the arena.
  const google::protobuf::MessageLite* uncounted_ = nullptr;
  size_t uncounted_arena_bytes_ = 0;
};

}  // namespace krpc::internal
