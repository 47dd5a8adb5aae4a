#include "framing/frame_writer.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "krpc/wire.pb.h"

namespace krpc::internal {
namespace {

using google::protobuf::io::CodedOutputStream;

// Headers are written field by field, once to a Counter and once to a Writer, because filling a generated
// RequestHeader would allocate three times in every call.
struct Counter {
  void Varint(uint64_t value) { size += CodedOutputStream::VarintSize64(value); }
  void Bytes(std::string_view bytes) { size += bytes.size(); }

  size_t size = 0;
};

struct Writer {
  void Varint(uint64_t value) { at = CodedOutputStream::WriteVarint64ToArray(value, at); }
  // As chars, or the copy would convert them one by one.
  void Bytes(std::string_view bytes) { at += bytes.copy(reinterpret_cast<char*>(at), bytes.size()); }

  uint8_t* at;
};

constexpr uint64_t kLengthDelimited = 2;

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

void PutMetadata(auto& out, std::span<const MetadataEntry> metadata) {
  for (const MetadataEntry& entry : metadata) {
    PutNested(out, wire::RequestHeader::kMetadataFieldNumber, [&entry](auto& nested) {
      PutBytes(nested, wire::RequestHeader::Metadata::kKeyFieldNumber, entry.key);
      PutBytes(nested, wire::RequestHeader::Metadata::kValueFieldNumber, entry.value);
    });
  }
}

void PutEarlierAttempt(auto& out, std::optional<uint64_t> micros) {
  if (micros) PutNumber(out, wire::RequestHeader::kEarlierAttemptMicrosFieldNumber, static_cast<int64_t>(*micros));
}

void PutLength(Writer& out, size_t frame_size) {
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
  PutMetadata(out, header.metadata);
  PutEarlierAttempt(out, header.earlier_attempt_micros);
}

void PutHeader(auto& out, const ResponseFields& header, size_t message_size, std::span<const Sidecar> sidecars) {
  using Header = wire::ResponseHeader;
  PutNumber(out, Header::kCallIdFieldNumber, header.call_id);
  if (header.is_error) PutNumber(out, Header::kIsErrorFieldNumber, 1);
  PutOffsets(out, Header::kSidecarOffsetsFieldNumber, message_size, sidecars);
}

Status TooManySidecars() {
  return Status::InvalidArgument("a frame can carry at most " + std::to_string(kMaxSidecars) + " sidecars");
}

Status OverTheLimit(size_t size, size_t max_frame_bytes) {
  return Status::InvalidArgument("a frame of " + std::to_string(size) + " bytes would be over the limit of " +
                                 std::to_string(max_frame_bytes) + " (max_frame_bytes)");
}

template <typename Fields>
Result<OutboundFrame> Encode(const Fields& header, MessageRef message, std::span<const Sidecar> sidecars,
                             size_t max_frame_bytes, BufferPool* blocks) {
  if (sidecars.size() > kMaxSidecars) return TooManySidecars();
  const Result<size_t> checked =
      message.object != nullptr ? CheckedSize(*message.object, max_frame_bytes) : message.bytes.size();
  if (!checked.ok()) return checked.status();
  const size_t message_size = *checked;
  size_t sidecar_bytes = 0;
  // The cap keeps the sum from wrapping, and is itself over any limit.
  for (const Sidecar& sidecar : sidecars) sidecar_bytes += std::min(sidecar.size(), size_t{1} << 48);

  Counter header_size;
  PutHeader(header_size, header, message_size, sidecars);
  if (header_size.size > kLargestHeader) return Status::InvalidArgument("a frame's header would be over 128 KiB");
  Counter head{kLengthBytes + header_size.size + message_size};
  head.Varint(header_size.size);
  head.Varint(message_size + sidecar_bytes);
  const size_t frame_size = head.size + sidecar_bytes;
  if (frame_size > max_frame_bytes) return OverTheLimit(frame_size, max_frame_bytes);

  OutboundFrame frame{blocks != nullptr ? blocks->Take(head.size) : Block::Allocate(head.size),
                      {sidecars.begin(), sidecars.end()},
                      frame_size,
                      message_size + sidecar_bytes};
  Writer out{reinterpret_cast<uint8_t*>(frame.head.bytes.get())};
  PutLength(out, frame_size);
  out.Varint(header_size.size);
  PutHeader(out, header, message_size, sidecars);
  out.Varint(message_size + sidecar_bytes);
  if (message.object != nullptr) {
    std::ignore = message.object->SerializeWithCachedSizesToArray(out.at);
  } else {
    out.Bytes(message.bytes);
  }
  return frame;
}

}  // namespace

bool OutboundFrame::borrows() const { return std::ranges::any_of(sidecars, &Sidecar::borrowed); }

void OutboundFrame::DropAdditions(bool keep_metadata) {
  const size_t dropped =
      std::exchange(earlier_attempt_bytes, 0) + (keep_metadata ? 0 : std::exchange(metadata_bytes, 0));
  if (dropped == 0) return;
  const std::string_view old(head.bytes.get() + kLengthBytes, head.size - kLengthBytes);
  uint32_t header_size = 0;
  std::ignore =
      google::protobuf::io::CodedInputStream(reinterpret_cast<const uint8_t*>(old.data()), static_cast<int>(old.size()))
          .ReadVarint32(&header_size);
  const std::string_view header = old.substr(CodedOutputStream::VarintSize32(header_size), header_size - dropped);
  const std::string_view rest = old.substr(CodedOutputStream::VarintSize32(header_size) + header_size);
  Block shorter =
      Block::Allocate(kLengthBytes + CodedOutputStream::VarintSize64(header.size()) + header.size() + rest.size());
  size -= head.size - shorter.size;
  Writer out{reinterpret_cast<uint8_t*>(shorter.bytes.get())};
  PutLength(out, size);
  out.Varint(header.size());
  out.Bytes(header);
  out.Bytes(rest);
  head = std::move(shorter);
}

Result<size_t> CheckedSize(const google::protobuf::MessageLite& message, size_t max_frame_bytes) {
  if (!message.IsInitialized()) {
    return Status::InvalidArgument(std::string(message.GetTypeName()) +
                                   " lacks required fields: " + message.InitializationErrorString());
  }
  const size_t size = message.ByteSizeLong();
  if (size > max_frame_bytes) return OverTheLimit(size, max_frame_bytes);
  return size;
}

Result<OutboundFrame> EncodeFrame(const RequestFields& header, MessageRef message, std::span<const Sidecar> sidecars,
                                  size_t max_frame_bytes, BufferPool* blocks) {
  KRPC_RETURN_IF_ERROR(
      CheckMetadata(header.metadata, [](const MetadataEntry& it) { return it.key.size() + it.value.size(); }));
  Result<OutboundFrame> frame = Encode(header, message, sidecars, max_frame_bytes, blocks);
  if (!frame.ok()) return frame;
  Counter metadata;
  PutMetadata(metadata, header.metadata);
  frame->metadata_bytes = metadata.size;
  Counter earlier_attempt;
  PutEarlierAttempt(earlier_attempt, header.earlier_attempt_micros);
  frame->earlier_attempt_bytes = earlier_attempt.size;
  return frame;
}

Result<OutboundFrame> EncodeFrame(const ResponseFields& header, MessageRef message, std::span<const Sidecar> sidecars,
                                  size_t max_frame_bytes, BufferPool* blocks) {
  return Encode(header, message, sidecars, max_frame_bytes, blocks);
}

Status AppendSidecar(std::vector<Sidecar>& sidecars, Sidecar sidecar, int* index) {
  if (sidecars.size() >= kMaxSidecars) return TooManySidecars();
  if (index != nullptr) *index = static_cast<int>(sidecars.size());
  sidecars.push_back(std::move(sidecar));
  return {};
}

}  // namespace krpc::internal
