#include <krpc/compression.h>
#include <lz4.h>
#include <zstd.h>

#include "call/codec.h"

namespace krpc {
namespace {

size_t CompressLz4(std::string_view plain, std::span<char> out) {
  return LZ4_compress_default(plain.data(), out.data(), static_cast<int>(plain.size()), static_cast<int>(out.size()));
}

bool DecompressLz4(std::string_view packed, std::span<char> out) {
  const int wanted = static_cast<int>(out.size());
  return LZ4_decompress_safe(packed.data(), out.data(), static_cast<int>(packed.size()), wanted) == wanted;
}

size_t CompressZstd(std::string_view plain, std::span<char> out) {
  const size_t size = ZSTD_compress(out.data(), out.size(), plain.data(), plain.size(), /*compressionLevel=*/1);
  return ZSTD_isError(size) != 0 ? 0 : size;
}

// Only one frame of today's format is let through, which keeps peers away from the library's decoders of older ones.
bool DecompressZstd(std::string_view packed, std::span<char> out) {
  return packed.starts_with("\x28\xb5\x2f\xfd") &&
         ZSTD_findFrameCompressedSize(packed.data(), packed.size()) == packed.size() &&
         ZSTD_decompress(out.data(), out.size(), packed.data(), packed.size()) == out.size();
}

constexpr Codec kLz4{Codec::Id::kLz4, "lz4", CompressLz4, DecompressLz4};
constexpr Codec kZstd{Codec::Id::kZstd, "zstd", CompressZstd, DecompressZstd};

}  // namespace

const Codec* Lz4() { return &kLz4; }

const Codec* Zstd() { return &kZstd; }

}  // namespace krpc
