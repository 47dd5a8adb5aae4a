#include "wire/krpc/frame_reader.h"

#include <algorithm>
#include <new>
#include <utility>

#include "call/head.h"
#include "call/stream_batch.h"

namespace krpc::internal {
namespace {

// A longer header counts against the budget, at the most that parsing can make of each byte.
constexpr size_t kUsualHeaderBytes = 256;
constexpr size_t kParsedBytesPerHeaderByte = 24;
constexpr size_t kMaxVarintBytes = 5;

struct Preamble {
  // If this is more than the bytes given, it is only the least that the preamble needs, and the rest is unset.
  size_t size = 0;
  std::string_view header{};
  size_t body_size = 0;
};

// Moves `at` past a varint. If the varint is cut short, `at` ends one past the bytes given.
uint64_t ReadVarint(std::string_view bytes, size_t& at) {
  uint64_t value = 0;
  for (size_t i = 0; i < kMaxVarintBytes; ++i) {
    if (at++ >= bytes.size()) return 0;
    const auto byte = static_cast<uint8_t>(bytes[at - 1]);
    value |= uint64_t{byte & 0x7fU} << (7 * i);
    if (byte < 0x80) return value;
  }
  return UINT32_MAX;  // Too long for any frame.
}

std::string ExcessText(size_t frame_size, size_t limit) {
  return "a frame of " + std::to_string(frame_size) + " bytes is over the limit of " + std::to_string(limit) +
         " (max_frame_bytes)";
}

Result<Preamble> ParsePreamble(std::string_view bytes, size_t max_frame_bytes, size_t max_header_bytes) {
  if (bytes.size() < kLengthBytes) return Preamble{kLengthBytes};
  size_t frame_size = 0;
  for (const char byte : bytes.substr(0, kLengthBytes)) frame_size = frame_size << 8 | static_cast<uint8_t>(byte);
  frame_size += kLengthBytes;
  if (frame_size > max_frame_bytes) return Status::Corruption(ExcessText(frame_size, max_frame_bytes));

  size_t at = kLengthBytes;
  const uint64_t header_size = ReadVarint(bytes, at);
  const size_t header_at = at;
  if (header_size > max_header_bytes) {
    return Status::Corruption("a frame's header is over " + std::to_string(max_header_bytes >> 10) + " KiB");
  }
  uint64_t body_size = 0;
  if (at <= bytes.size()) {
    at += header_size;
    body_size = ReadVarint(bytes, at);
  }
  if (at > frame_size) return Status::Corruption("a frame is too short for its header");
  if (at > bytes.size()) return Preamble{at};
  if (at + body_size != frame_size) return Status::Corruption("a frame's header and body do not add up to its length");
  return Preamble{at, bytes.substr(header_at, header_size), body_size};
}

}  // namespace

template <typename Header>
Result<FrameEvent> FrameReader<Header>::Next(std::string_view& input) {
  if (state_ == State::kSkipping) {
    const size_t skipped = std::min(input.size(), body_size_ - body_received_);
    input.remove_prefix(skipped);
    body_received_ += skipped;
    if (body_received_ < body_size_) return FrameEvent::kNeedMore;
    state_ = State::kPreamble;
  }
  if (state_ == State::kPreamble) {
    const Result<bool> whole = ReadPreamble(input);
    if (!whole.ok()) return whole.status();
    if (!*whole) return FrameEvent::kNeedMore;
    state_ = State::kBody;
    body_received_ = 0;
    room_ = Room::kUnasked;
    // For a stream the limit is on each message, as the sender cannot know how many we would take in one frame.
    if (header_.has_stream_flags() ? body_size_ > std::max(kLargestSharedBatch, max_frame_bytes_ + kMessagePrefixBytes)
                                   : frame_size_ > max_frame_bytes_) {
      SkipBody();
      return FrameEvent::kTooLarge;
    }
  }
  try {
    if (decompressor_ != nullptr) return ReadCompressedBody(input);
    return ReadBody(input);
  } catch (const std::bad_alloc&) {
    return Status::RuntimeError("out of memory for a frame of " + std::to_string(body_size_) + " bytes");
  }
}

template <typename Header>
std::string FrameReader<Header>::DescribeExcess() const {
  return ExcessText(frame_size_, max_frame_bytes_);
}

template <typename Header>
Result<bool> FrameReader<Header>::ReadPreamble(std::string_view& input) {
  // Parsing into a message again keeps the memory of all that it has ever held.
  if (std::exchange(header_size_, 0) > kUsualHeaderBytes) {
    Header().Swap(&header_);
    header_charge_ = nullptr;
  }
  while (!input.empty() || !split_preamble_.empty()) {
    const bool split = !split_preamble_.empty();
    const std::string_view bytes = split ? split_preamble_ : input;
    const Result<Preamble> preamble =
        ParsePreamble(bytes, skips_large_frames_ ? kLargestFrame : max_frame_bytes_, max_header_bytes_);
    if (!preamble.ok()) return preamble.status();
    if (preamble->size <= bytes.size()) {
      KRPC_RETURN_IF_ERROR(ParseHeader(preamble->header));
      header_size_ = preamble->header.size();
      if (header_size_ > kUsualHeaderBytes) ChargeForHeader(kParsedBytesPerHeaderByte * header_size_);
      body_size_ = preamble->body_size;
      if (header_.has_plain_size()) KRPC_RETURN_IF_ERROR(BeginDecompressing());
      frame_size_ = preamble->size + body_size_;
      KRPC_RETURN_IF_ERROR(CheckSidecarOffsets());
      if (split) {
        std::string().swap(split_preamble_);
      } else {
        input.remove_prefix(preamble->size);
      }
      return true;
    }
    if (input.empty()) break;
    const std::string_view piece = input.substr(0, preamble->size - split_preamble_.size());
    split_preamble_ += piece;
    input.remove_prefix(piece.size());
  }
  if (split_preamble_.size() > kUsualHeaderBytes) ChargeForHeader(split_preamble_.size());
  return false;
}

// Most headers begin with their call's id, and go on just as the one before did.
template <typename Header>
Status FrameReader<Header>::ParseHeader(std::string_view bytes) {
  size_t at = 0;
  const bool begins_with_id = ReadVarint(bytes, at) == Header::kCallIdFieldNumber << 3 && at == 1;
  const uint64_t id = ReadVarint(bytes, at);
  if (begins_with_id && at <= bytes.size() && id <= INT32_MAX && bytes.size() <= kUsualHeaderBytes) {
    const std::string_view rest = bytes.substr(at);
    if (!header_known_ || rest != header_after_id_) {
      header_after_id_ = rest;
      header_known_ =
          header_.ParsePartialFromArray(rest.data(), static_cast<int>(rest.size())) && !header_.has_call_id();
      header_.set_call_id(0);
      header_known_ = header_known_ && header_.IsInitialized();
    }
    header_.set_call_id(static_cast<int32_t>(id));
    if (header_known_) return {};
  }
  header_known_ = false;
  return ParseMessage(bytes, &header_).Prepend("a frame has a bad header");
}

template <typename Header>
void FrameReader<Header>::ChargeForHeader(size_t bytes) {
  header_charge_ = std::make_unique<Buffer>(pool_, 0, 1, 0);
  header_charge_->Charge(bytes);
}

template <typename Header>
Status FrameReader<Header>::CheckSidecarOffsets() const {
  const auto& offsets = header_.sidecar_offsets();
  if (offsets.empty()) return {};
  if (static_cast<size_t>(offsets.size()) > kMaxSidecars) {
    return Status::Corruption("a frame has more than " + std::to_string(kMaxSidecars) + " sidecars");
  }
  if (!std::is_sorted(offsets.begin(), offsets.end()) || *offsets.rbegin() > body_size_) {
    return Status::Corruption("a frame's sidecar offsets decrease or pass the end of its body");
  }
  return {};
}

template <typename Header>
Status FrameReader<Header>::BeginDecompressing() {
  if (codec_ == nullptr) return Status::Corruption("a frame is compressed, and no codec was agreed");
  if (header_.plain_size() <= body_size_) return Status::Corruption("a compressed frame is no smaller than its bytes");
  decompressor_ = std::make_unique<BodyDecompressor>(*codec_, body_size_, *pool_);
  body_size_ = header_.plain_size();
  return {};
}

template <typename Header>
bool FrameReader<Header>::MakeRoom(size_t bytes) {
  if (body_.data() != nullptr && bytes <= body_.size()) return true;
  if (room_ == Room::kAsked || (room_ == Room::kUnasked && asks_about_bulk_ && body_size_ >= kBulkBytes) ||
      (room_ != Room::kOverBudget && pool_->budget_spent(body_size_, bytes_counted()))) {
    room_ = Room::kAsked;
    return false;
  }
  GrowBody(bytes);
  return true;
}

template <typename Header>
Result<FrameEvent> FrameReader<Header>::ReadCompressedBody(std::string_view& input) {
  while (body_received_ < body_size_) {
    const size_t block_size = std::min(kPlainBlockBytes, body_size_ - body_received_);
    if (!MakeRoom(body_received_ + block_size)) return FrameEvent::kNeedsRoom;
    const Result<bool> whole = decompressor_->Next(input, {body_.data() + body_received_, block_size});
    if (!whole.ok()) return whole.status();
    if (!*whole) return FrameEvent::kNeedMore;
    body_received_ += block_size;
  }
  if (decompressor_->bytes_left() > 0) return Status::Corruption("a compressed frame is too long for its blocks");
  decompressor_ = nullptr;
  return FrameEvent::kFrame;
}

template <typename Header>
FrameEvent FrameReader<Header>::ReadBody(std::string_view& input) {
  const std::string_view piece = input.substr(0, body_size_ - body_received_);
  if (!MakeRoom(body_received_ + piece.size())) return FrameEvent::kNeedsRoom;
  std::copy(piece.begin(), piece.end(), body_.data() + body_received_);
  body_received_ += piece.size();
  input.remove_prefix(piece.size());
  return body_received_ == body_size_ ? FrameEvent::kFrame : FrameEvent::kNeedMore;
}

template <typename Header>
void FrameReader<Header>::GrowBody(size_t bytes_at_hand) {
  // A peer earns room by sending. So only its first large frame is moved as it grows; later ones land in place.
  size_t earned = std::max({size_t{1024}, 4 * bytes_at_hand, 2 * largest_body_received_});
  // Once memory is short, frames that all grew by steps could fill it and wait for each other.
  if (earned < body_size_ && bytes_at_hand >= kBulkBytes && pool_->is_contended()) earned = body_size_;
  const bool has_sidecars = header_.sidecar_offsets_size() > 0;
  Buffer grown(pool_, std::min(body_size_, earned), has_sidecars ? kSidecarAlignment : 1,
               has_sidecars ? header_.sidecar_offsets(0) : 0);
  std::copy_n(body_.data(), body_received_, grown.data());
  body_ = std::move(grown);
}

template <typename Header>
Payload FrameReader<Header>::TakePayload() {
  state_ = State::kPreamble;
  largest_body_received_ = std::max(largest_body_received_, body_size_);
  if (header_size_ > kUsualHeaderBytes) body_.Charge(header_size_);  // The call keeps what the header held.
  const auto& offsets = header_.sidecar_offsets();
  return {std::move(body_), std::span(offsets.data(), offsets.size())};
}

template <typename Header>
void FrameReader<Header>::SkipBody() {
  state_ = State::kSkipping;
  body_ = {};
  // What is left to pass over is what is left on the wire.
  if (const auto abandoned = std::move(decompressor_)) body_received_ = body_size_ - abandoned->bytes_left();
}

template <typename Header>
std::span<char> FrameReader<Header>::body_space() {
  if (body_.data() == nullptr || room_ == Room::kAsked || decompressor_ != nullptr) return {};
  return {body_.data() + body_received_, body_.size() - body_received_};
}

template class FrameReader<wire::RequestHeader>;
template class FrameReader<wire::ResponseHeader>;

}  // namespace krpc::internal
