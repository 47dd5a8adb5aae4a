#include "wire/krpc/frame_writer.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <utility>

#include "call/page_offset.h"
#include "krpc/wire.pb.h"
#include "wire/krpc/compressed_body.h"

namespace krpc::internal {
namespace {

using google::protobuf::io::CodedOutputStream;

// Headers are written field by field, once to a Counter and once to a ByteWriter, because filling a generated
// RequestHeader would allocate three times in every call.
struct Counter {
  void Varint(uint64_t value) { size += CodedOutputStream::VarintSize64(value); }
  void Bytes(std::string_view bytes) { size += bytes.size(); }

  size_t size = 0;
};

struct ByteWriter {
  void Varint(uint64_t value) { at = CodedOutputStream::WriteVarint64ToArray(value, at); }
  // As chars, or the copy would convert them one by one.
  void Bytes(std::string_view bytes) { at += bytes.copy(reinterpret_cast<char*>(at), bytes.size()); }

  uint8_t* at;
};

constexpr uint64_t kLengthDelimited = 2;

// Less than this goes in one packet anyway.
constexpr size_t kSmallestCompressedBody = 1024;
constexpr size_t kMostPlainSizeBytes = 7;  // Of that field of a header.

void PutNumber(auto& out, uint64_t field, int64_t value) {
  out.Varint(field << 3);
  out.Varint(static_cast<uint64_t>(value));
}

void PutBytes(auto& out, uint64_t field, std::string_view bytes) {
  out.Varint(field << 3 | kLengthDelimited);
  out.Varint(bytes.size());
  out.Bytes(bytes);
}

void PutNested(auto& out, uint64_t field, const auto& put_fields) {
  Counter nested;
  put_fields(nested);
  out.Varint(field << 3 | kLengthDelimited);
  out.Varint(nested.size);
  put_fields(out);
}

void PutOffsets(auto& out, uint64_t field, size_t offset, std::span<const Sidecar> sidecars) {
  for (const Sidecar& sidecar : sidecars) {
    PutNumber(out, field, static_cast<int64_t>(offset));
    offset += sidecar.size();
  }
}

void PutMetadata(auto& out, uint64_t field, std::span<const MetadataEntry> metadata) {
  for (const MetadataEntry& entry : metadata) {
    PutNested(out, field, [&entry](auto& nested) {
      PutBytes(nested, wire::RequestHeader::Metadata::kKeyFieldNumber, entry.key);
      PutBytes(nested, wire::RequestHeader::Metadata::kValueFieldNumber, entry.value);
    });
  }
}

void PutEarlierAttempt(auto& out, std::optional<uint64_t> micros) {
  if (micros) PutNumber(out, wire::RequestHeader::kEarlierAttemptMicrosFieldNumber, static_cast<int64_t>(*micros));
}

void PutLength(ByteWriter& out, size_t frame_size) {
  for (int shift = 24; shift >= 0; shift -= 8) *out.at++ = static_cast<uint8_t>((frame_size - kLengthBytes) >> shift);
}

void PutHeader(auto& out, const RequestFields& header, size_t message_size, std::span<const Sidecar> sidecars) {
  using Header = wire::RequestHeader;
  PutNumber(out, Header::kCallIdFieldNumber, header.call_id);
  if (!header.service.empty()) {
    PutNested(out, Header::kRemoteMethodFieldNumber, [&header](auto& nested) {
      PutBytes(nested, Header::Method::kServiceNameFieldNumber, header.service);
      PutBytes(nested, Header::Method::kMethodNameFieldNumber, header.method);
    });
  }
  if (header.timeout_millis != 0) PutNumber(out, Header::kTimeoutMillisFieldNumber, header.timeout_millis);
  for (const uint32_t feature : header.required_features) {
    PutNumber(out, Header::kRequiredFeatureFlagsFieldNumber, feature);
  }
  if (const RequestId* id = header.request_id; id != nullptr) {
    PutNested(out, Header::kRequestIdFieldNumber, [id](auto& nested) {
      PutBytes(nested, Header::RequestId::kClientIdFieldNumber, id->client_id);
      PutNumber(nested, Header::RequestId::kSeqNoFieldNumber, id->seq_no);
      PutNumber(nested, Header::RequestId::kFirstIncompleteSeqNoFieldNumber, id->first_incomplete_seq_no);
      PutNumber(nested, Header::RequestId::kAttemptNoFieldNumber, id->attempt_no);
    });
  }
  PutOffsets(out, Header::kSidecarOffsetsFieldNumber, message_size, sidecars);
  if (header.cancel) PutNumber(out, Header::kCancelFieldNumber, 1);
  PutMetadata(out, Header::kMetadataFieldNumber, header.metadata);
  PutEarlierAttempt(out, header.earlier_attempt_micros);
  if (header.streaming != Streaming::kNone) {
    PutNumber(out, Header::kStreamingFieldNumber, static_cast<int64_t>(header.streaming));
  }
}

void PutHeader(auto& out, const ResponseFields& header, size_t message_size, std::span<const Sidecar> sidecars) {
  using Header = wire::ResponseHeader;
  PutNumber(out, Header::kCallIdFieldNumber, header.call_id);
  if (header.is_error) PutNumber(out, Header::kIsErrorFieldNumber, 1);
  PutOffsets(out, Header::kSidecarOffsetsFieldNumber, message_size, sidecars);
  PutMetadata(out, Header::kMetadataFieldNumber, header.metadata);
}

// For the first large piece that is sent from where it lies. `offset` is where the message begins in the frame.
size_t PaddingWanted(size_t offset, const MessageRef& message, std::span<const Sidecar> sidecars) {
  if (message.shared != nullptr && *message.size >= kSmallestPlacedCopy)
    return PaddingFor(message.shared->data(), offset);
  offset += *message.size;
  for (const Sidecar& sidecar : sidecars) {
    if (sidecar.size() >= kSmallestPlacedCopy) return PaddingFor(sidecar.data(), offset);
    offset += sidecar.size();
  }
  return 0;
}

void PutPadding(auto& out, size_t size) {
  static_assert(int{wire::RequestHeader::kPaddingFieldNumber} == wire::ResponseHeader::kPaddingFieldNumber);
  static constexpr std::array<char, kMostPadding> kZeros{};
  if (size > 0) PutBytes(out, wire::RequestHeader::kPaddingFieldNumber, {kZeros.data(), size});
}

size_t PreambleSize(size_t header_size, size_t body_size) {
  return kLengthBytes + CodedOutputStream::VarintSize64(header_size) + header_size +
         CodedOutputStream::VarintSize64(body_size);
}

template <typename Header>
void PutStreamHeader(auto& out, const StreamFields& header, size_t message_size, std::span<const Sidecar> sidecars) {
  PutNumber(out, Header::kCallIdFieldNumber, header.call_id);
  PutOffsets(out, Header::kSidecarOffsetsFieldNumber, message_size, sidecars);
  PutNumber(out, Header::kStreamFlagsFieldNumber, header.signals.flags);
  if (header.signals.credit != 0) PutNumber(out, Header::kStreamCreditFieldNumber, header.signals.credit);
}

void PutHeader(auto& out, const StreamFields& header, size_t message_size, std::span<const Sidecar> sidecars) {
  header.is_from_client ? PutStreamHeader<wire::RequestHeader>(out, header, message_size, sidecars)
                        : PutStreamHeader<wire::ResponseHeader>(out, header, message_size, sidecars);
}

Block TakeBlock(BufferPool* blocks, size_t size) {
  return blocks != nullptr ? blocks->Take(size) : Block::Allocate(size);
}

void ReturnBlock(BufferPool* blocks, Block block) {
  if (blocks != nullptr && BufferPool::IsWorthReturning(block)) blocks->Return(std::move(block));
}

// Nothing unless it saves an eighth, as the reader must pay for it too.
std::optional<OutboundFrame> EncodeCompressed(const auto& header, const MessageRef& message,
                                              std::span<const Sidecar> sidecars, size_t plain_size,
                                              BufferPool* blocks) {
  const size_t serialized_size = message.object != nullptr ? *message.size : 0;
  const size_t largest = plain_size - plain_size / 8;
  Block scratch = TakeBlock(blocks, serialized_size + largest);
  char* const packed = scratch.bytes.get() + serialized_size;
  std::string_view bytes = message.bytes;
  if (message.object != nullptr) {
    message.SerializeTo(scratch.bytes.get());
    bytes = {scratch.bytes.get(), serialized_size};
  }

  std::optional<OutboundFrame> frame;
  if (const size_t size = CompressBody(*header.codec, bytes, sidecars, plain_size, {packed, largest}); size > 0) {
    static_assert(int{wire::RequestHeader::kPlainSizeFieldNumber} == wire::ResponseHeader::kPlainSizeFieldNumber);
    const auto put_header = [&](auto& out) {
      PutHeader(out, header, *message.size, sidecars);
      PutNumber(out, wire::RequestHeader::kPlainSizeFieldNumber, static_cast<int64_t>(plain_size));
    };
    Counter header_size;
    put_header(header_size);
    // In a block of its own size, as that is what it counts for while it waits to be sent.
    const size_t frame_size = PreambleSize(header_size.size, size) + size;
    frame = OutboundFrame{TakeBlock(blocks, frame_size), {}, frame_size, plain_size};
    ByteWriter out{reinterpret_cast<uint8_t*>(frame->head.bytes.get())};
    PutLength(out, frame_size);
    out.Varint(header_size.size);
    put_header(out);
    out.Varint(size);
    out.Bytes({packed, size});
  }
  ReturnBlock(blocks, std::move(scratch));
  return frame;
}

template <typename Fields>
Result<OutboundFrame> Encode(const Fields& header, MessageRef message, std::span<const Sidecar> sidecars,
                             size_t max_frame_bytes, BufferPool* blocks) {
  const Result<size_t> body_size = MeasurePayload(message, sidecars, max_frame_bytes);
  if (!body_size.ok()) return body_size.status();
  const size_t message_size = *message.size;

  Counter header_size;
  PutHeader(header_size, header, message_size, sidecars);
  if (header_size.size > kLargestHeader) return Status::InvalidArgument("a frame's header would be over 128 KiB");
  // What compression or padding adds to the header must not put the frame over a limit.
  if (header.codec != nullptr && *body_size >= kSmallestCompressedBody &&
      header_size.size + kMostPlainSizeBytes <= kLargestHeader &&
      PreambleSize(header_size.size + kMostPlainSizeBytes, *body_size) + *body_size <= max_frame_bytes) {
    if (auto frame = EncodeCompressed(header, message, sidecars, *body_size, blocks)) return std::move(*frame);
  }
  const bool may_pad = header.may_pad && *body_size >= kSmallestPlacedCopy && header_size.size < kPageBytes &&
                       *body_size + 2 * kPageBytes < max_frame_bytes;
  const size_t padding = may_pad ? PaddingWanted(PreambleSize(header_size.size, *body_size), message, sidecars) : 0;
  PutPadding(header_size, padding);
  const size_t preamble_size = PreambleSize(header_size.size, *body_size);
  const size_t frame_size = preamble_size + *body_size;
  if (frame_size > max_frame_bytes) return OverFrameLimit(frame_size, max_frame_bytes);

  const size_t head_size = preamble_size + (message.shared != nullptr ? 0 : message_size);
  OutboundFrame frame{TakeBlock(blocks, head_size), {}, frame_size, *body_size};
  if (message.shared != nullptr) frame.sidecars.push_back(*message.shared);
  frame.sidecars.insert(frame.sidecars.end(), sidecars.begin(), sidecars.end());
  ByteWriter out{reinterpret_cast<uint8_t*>(frame.head.bytes.get())};
  PutLength(out, frame_size);
  out.Varint(header_size.size);
  PutHeader(out, header, message_size, sidecars);
  PutPadding(out, padding);
  out.Varint(*body_size);
  if (message.shared == nullptr) message.SerializeTo(reinterpret_cast<char*>(out.at));
  return frame;
}

}  // namespace

Result<OutboundFrame> EncodeFrame(const RequestFields& header, MessageRef message, std::span<const Sidecar> sidecars,
                                  size_t max_frame_bytes, BufferPool* blocks) {
  return Encode(header, message, sidecars, max_frame_bytes, blocks);
}

Result<OutboundFrame> EncodeFrame(const ResponseFields& header, MessageRef message, std::span<const Sidecar> sidecars,
                                  size_t max_frame_bytes, BufferPool* blocks) {
  return Encode(header, message, sidecars, max_frame_bytes, blocks);
}

Result<OutboundFrame> EncodeFrame(const StreamFields& header, MessageRef messages, std::span<const Sidecar> sidecars) {
  return Encode(header, messages, sidecars, kLargestFrame, nullptr);
}

}  // namespace krpc::internal
