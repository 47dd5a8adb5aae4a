#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "rule_book.h"

namespace krpc::testing::internal {

// What the first bytes of a frame say about it.
struct FrameStart {
  enum class Kind { kIncomplete, kUnreadable, kFrame };

  Kind kind;
  uint64_t frame_bytes = 0;  // With the length itself.
  int32_t call_id = 0;
  std::optional<Method> method{};  // Only in a request that starts a call.
  bool opens_stream = false;
  bool is_within_stream = false;
};

// While `negotiating`, frames are short. That tells them from TLS records, which would read as over 300 MiB.
FrameStart ReadFrameStart(std::string_view bytes, Target target, bool negotiating);

}  // namespace krpc::testing::internal
