#pragma once

#include <krpc/metadata.h>
#include <krpc/result.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "call/buffer.h"
#include "call/outbound.h"
#include "call/payload.h"
#include "krpc/wire.pb.h"
#include "wire/krpc/compressed_body.h"
#include "wire/krpc/protocol.h"

namespace krpc::internal {

enum class FrameEvent {
  kNeedMore,   // The input is used up.
  kFrame,      // header() and TakePayload() give a frame.
  kNeedsRoom,  // header() is known, and the pool has no room for the body. It is repeated until SkipBody or AllowBody.
  kTooLarge,   // After SkipLargeFrames: header() is known, and the body will be passed over.
};

// Cuts a stream of bytes into frames, however the stream is split. `Header` is wire::RequestHeader or
// wire::ResponseHeader. Its memory follows the bytes that have arrived, not the length that a frame claims.
template <typename Header>
class FrameReader {
 public:
  FrameReader(size_t max_frame_bytes, std::shared_ptr<BufferPool> pool, size_t max_header_bytes = kLargestHeader)
      : max_frame_bytes_(max_frame_bytes), max_header_bytes_(max_header_bytes), pool_(std::move(pool)) {}

  // Otherwise a frame that is over the limit is a failure.
  void SkipLargeFrames() { skips_large_frames_ = true; }
  // Each bulk frame then gives kNeedsRoom, whatever room the pool has.
  void AskAboutBulk() { asks_about_bulk_ = true; }
  // Otherwise a compressed frame is a failure. Sizes and limits are then those of what it decompresses to.
  void SetCodec(const Codec* codec) { codec_ = codec; }
  // After kTooLarge: gives both sizes.
  std::string DescribeExcess() const;

  // Consumes `input` up to the next event. After a failure the stream is lost.
  Result<FrameEvent> Next(std::string_view& input);

  // Until the next call of Next.
  const Header& header() const { return header_; }
  bool in_mid_frame() const { return state_ != State::kPreamble || !split_preamble_.empty(); }
  size_t header_size() const { return header_size_; }
  size_t body_size() const { return body_size_; }
  // What the frame so far counts against the pool.
  size_t bytes_counted() const {
    return body_.bytes_counted() + (header_charge_ != nullptr ? header_charge_->bytes_counted() : 0);
  }
  Payload TakePayload();

  void SkipBody();
  // Unless it is allowed `over_budget`, the pool may run out of room for it later.
  void AllowBody(bool over_budget) { room_ = over_budget ? Room::kOverBudget : Room::kWithinBudget; }

  // Where the next bytes of the stream belong, if that is known. Read into it to save a copy, then call Filled and
  // Next.
  std::span<char> body_space();
  void Filled(size_t bytes) { body_received_ += bytes; }

  // True in a run of large frames, where bytes read beyond body_space() would only have to be copied.
  bool expects_large_frame() const { return body_size_ >= kLargeBody && !header_.has_plain_size(); }

 private:
  enum class State : uint8_t { kPreamble, kBody, kSkipping };
  enum class Room : uint8_t { kUnasked, kAsked, kWithinBudget, kOverBudget };

  static constexpr size_t kLargeBody = size_t{32} << 10;

  // The preamble is all that comes before the body. True once it is whole.
  Result<bool> ReadPreamble(std::string_view& input);
  Status ParseHeader(std::string_view bytes);
  void ChargeForHeader(size_t bytes);
  Status CheckSidecarOffsets() const;
  Status BeginDecompressing();
  FrameEvent ReadBody(std::string_view& input);
  Result<FrameEvent> ReadCompressedBody(std::string_view& input);
  // For so many bytes of the body in all. False if the reader must ask first.
  bool MakeRoom(size_t bytes);
  void GrowBody(size_t bytes_at_hand);

  const size_t max_frame_bytes_;
  const size_t max_header_bytes_;
  const std::shared_ptr<BufferPool> pool_;
  const Codec* codec_ = nullptr;

  std::string split_preamble_;
  Header header_;
  std::string header_after_id_;
  std::unique_ptr<Buffer> header_charge_;  // Only for a long one.
  Buffer body_;
  std::unique_ptr<BodyDecompressor> decompressor_;  // While a compressed body is read.
  size_t frame_size_ = 0;
  size_t header_size_ = 0;
  size_t body_size_ = 0;
  size_t body_received_ = 0;
  size_t largest_body_received_ = 0;
  State state_ = State::kPreamble;
  Room room_ = Room::kUnasked;
  bool header_known_ = false;  // Whether `header_`, but for its id, is what `header_after_id_` gives.
  bool asks_about_bulk_ = false;
  bool skips_large_frames_ = false;
};

extern template class FrameReader<wire::RequestHeader>;
extern template class FrameReader<wire::ResponseHeader>;

// It stops at one entry too many, which is enough for CheckMetadata to refuse it.
std::vector<MetadataEntry> MetadataOf(const auto& header) {
  std::vector<MetadataEntry> metadata;
  for (const auto& entry : header.metadata()) {
    if (metadata.size() <= kMaxMetadataEntries) metadata.push_back({entry.key(), entry.value()});
  }
  return metadata;
}

}  // namespace krpc::internal
