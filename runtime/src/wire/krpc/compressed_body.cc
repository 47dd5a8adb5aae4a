#include "wire/krpc/compressed_body.h"

#include <algorithm>
#include <string>

namespace krpc::internal {
namespace {

// The size of the compressed block, big-endian. 0 means that the plain bytes follow.
constexpr size_t kBlockPrefixBytes = 2;

// Cuts a message and its sidecars into blocks, and copies only those that span several.
class BlockCutter {
 public:
  BlockCutter(std::string_view message, std::span<const Sidecar> sidecars) : piece_(message), later_(sidecars) {}

  // There must be `size` more bytes. The result lasts until the next call.
  std::string_view Next(size_t size) {
    const std::string_view first = TakeFromOnePiece(size);
    if (first.size() == size) return first;
    joined_ = first;
    while (joined_.size() < size) joined_ += TakeFromOnePiece(size - joined_.size());
    return joined_;
  }

 private:
  std::string_view TakeFromOnePiece(size_t most) {
    for (; piece_.empty(); later_ = later_.subspan(1)) piece_ = later_.front().view();
    const std::string_view taken = piece_.substr(0, most);
    piece_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view piece_;
  std::span<const Sidecar> later_;
  std::string joined_;
};

}  // namespace

size_t CompressBody(const Codec& codec, std::string_view message, std::span<const Sidecar> sidecars, size_t plain_size,
                    std::span<char> out) {
  BlockCutter cutter(message, sidecars);
  size_t used = 0;
  for (size_t done = 0; done < plain_size; done += kPlainBlockBytes) {
    if (used + kBlockPrefixBytes >= out.size()) return 0;
    const std::string_view plain = cutter.Next(std::min(kPlainBlockBytes, plain_size - done));
    const std::span<char> room = out.subspan(used + kBlockPrefixBytes);
    const size_t packed = codec.compress(plain, room.first(std::min(room.size(), plain.size() - 1)));
    if (packed == 0 && plain.size() > room.size()) return 0;
    out[used] = static_cast<char>(packed >> 8);
    out[used + 1] = static_cast<char>(packed);
    used += kBlockPrefixBytes + (packed != 0 ? packed : plain.copy(room.data(), plain.size()));
  }
  return used;
}

std::string_view BodyDecompressor::Take(std::string_view& input, size_t most) {
  const std::string_view taken = input.substr(0, most);
  input.remove_prefix(taken.size());
  bytes_left_ -= taken.size();
  return taken;
}

Result<bool> BodyDecompressor::Next(std::string_view& input, std::span<char> out) {
  const auto too_short = [] { return Status::Corruption("a compressed frame is too short for its blocks"); };
  if (kBlockPrefixBytes - prefix_received_ > bytes_left_) return too_short();
  for (const char byte : Take(input, kBlockPrefixBytes - prefix_received_)) {
    prefix_ = prefix_ << 8 | static_cast<uint8_t>(byte);
    ++prefix_received_;
  }
  if (prefix_received_ < kBlockPrefixBytes) return false;

  const size_t size = prefix_ != 0 ? prefix_ : out.size();
  if (size - split_received_ > bytes_left_) return too_short();
  std::string_view block = Take(input, size - split_received_);
  if (block.size() < size) {
    if (block.empty()) return false;
    if (split_received_ == 0) split_block_ = Buffer(pool_.shared_from_this(), size, 1, 0);
    split_received_ += block.copy(split_block_.data() + split_received_, block.size());
    if (split_received_ < size) return false;
    block = {split_block_.data(), size};
  }

  if (prefix_ == 0) {
    block.copy(out.data(), out.size());
  } else if (!codec_.decompress(block, out)) {
    return Status::Corruption("a frame has a block that " + std::string(codec_.name) + " cannot decompress");
  }
  prefix_received_ = prefix_ = split_received_ = 0;
  split_block_ = {};
  return true;
}

}  // namespace krpc::internal
