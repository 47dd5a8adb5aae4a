// The body of a compressed frame. It is a row of blocks that are compressed apart, so that a reader holds at most one
// beside the plain bytes, and can ask for room before each. docs/internals/protocol.md gives the format.
#pragma once

#include <krpc/result.h>
#include <krpc/sidecar.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "call/buffer.h"
#include "call/codec.h"

namespace krpc::internal {

// What each block but the last gives.
inline constexpr size_t kPlainBlockBytes = size_t{64} << 10;

// Compresses the `plain_size` bytes of `message` and `sidecars`. Gives how much of `out` they took, or 0 if they do not
// fit.
size_t CompressBody(const Codec& codec, std::string_view message, std::span<const Sidecar> sidecars, size_t plain_size,
                    std::span<char> out);

// Reads one such body, however the stream is split.
class BodyDecompressor {
 public:
  // A block that comes in pieces counts against `pool` until it is whole.
  BodyDecompressor(const Codec& codec, size_t packed_size, BufferPool& pool)
      : codec_(codec), pool_(pool), bytes_left_(packed_size) {}

  // Consumes `input` up to the end of the next block. True if that is whole, and has filled `out`.
  Result<bool> Next(std::string_view& input, std::span<char> out);

  // Of the body on the wire.
  size_t bytes_left() const { return bytes_left_; }

 private:
  std::string_view Take(std::string_view& input, size_t most);

  const Codec& codec_;
  BufferPool& pool_;
  size_t bytes_left_;

  // Of the block that is arriving.
  size_t prefix_received_ = 0;
  size_t prefix_ = 0;
  Buffer split_block_;
  size_t split_received_ = 0;
};

}  // namespace krpc::internal
