#pragma once

#include <krpc/fwd.h>

#include <cstddef>
#include <span>
#include <string_view>

namespace krpc {

// A way to compress small blocks, each by itself. The runtime knows no more of it, and so needs no library for it.
// Any thread may call it.
struct Codec {
  // The numbers of their features on the wire.
  enum class Id { kLz4 = 1040, kZstd = 1041 };

  Id id;
  std::string_view name;
  // Gives the size of the result, or 0 if that would not fit in `out`.
  size_t (*compress)(std::string_view plain, std::span<char> out);
  // False unless `packed`, which may be anything, gives just enough to fill `out`.
  bool (*decompress)(std::string_view packed, std::span<char> out);
};

}  // namespace krpc
