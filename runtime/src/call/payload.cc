#include "call/payload.h"

#include <google/protobuf/message_lite.h>
#include <krpc/clock.h>

#include <algorithm>
#include <string>
#include <utility>

#include "call/message_scan.h"

namespace krpc::internal {
namespace {

constexpr size_t kParsedBytesAlwaysAllowed = size_t{1} << 30;
constexpr size_t kGrowthAlwaysAllowed = 20;  // For those who have raised the frame limit.

// To pass the limit from this size takes a message type of 2 KiB, which is some 250 fields.
constexpr size_t kLargestUnmeasured = size_t{1} << 20;

// Protobuf logs a line whenever it parses a string that is not UTF-8, and only a process-wide setting stops that. So a
// thread that has met one looks for more itself, before it parses, for this long. That bounds the rate of those lines.
constexpr Duration kUtf8CheckPeriod = std::chrono::seconds(10);
thread_local constinit TimePoint check_utf8_until;

Status CheckParsedSize(std::string_view bytes, const google::protobuf::MessageLite& message) {
  const google::protobuf::Message* const type = Scannable(message);
  if (type == nullptr) return {};
  const Result<ParsedSize> estimate = EstimateParsedSize(bytes, *type);
  if (!estimate.ok()) return estimate.status();
  const size_t limit = std::max(kParsedBytesAlwaysAllowed, kGrowthAlwaysAllowed * bytes.size());
  if (estimate->total() <= limit) return {};
  return Status::Corruption("parsing " + std::to_string(bytes.size()) + " bytes as a " +
                            std::string(message.GetTypeName()) + " needs about " + std::to_string(estimate->total()) +
                            " bytes of memory, and the limit is " + std::to_string(limit));
}

Status WhyNotParsed(std::string_view bytes, const google::protobuf::MessageLite& message) {
  const std::string damaged = "the bytes are not a " + std::string(message.GetTypeName());
  const google::protobuf::Message* const type = Scannable(message);
  if (type == nullptr) {
    const bool has_no_strings = std::string(message.GetTypeName()).starts_with("krpc.wire.");
    return Status::Corruption(has_no_strings ? damaged : damaged + ", or hold a string that is not valid UTF-8");
  }
  Status text = CheckUtf8(bytes, *type);
  if (text.ok()) return Status::Corruption(damaged);
  check_utf8_until = std::chrono::steady_clock::now() + kUtf8CheckPeriod;
  return text;
}

}  // namespace

Payload::Payload(Buffer body, std::span<const uint32_t> sidecar_offsets)
    : pool_(body.pool()),
      bytes_counted_(body.bytes_counted()),
      size_(body.size()),
      message_(body.data(), sidecar_offsets.empty() ? body.size() : sidecar_offsets.front()) {
  if (sidecar_offsets.empty()) {
    body_ = std::move(body);
    return;
  }
  body.Charge(sidecar_offsets.size() * sizeof(Sidecar));  // An empty sidecar takes one byte on the wire.
  bytes_counted_ = body.bytes_counted();
  const auto owner = std::make_shared<const Buffer>(std::move(body));
  sidecars_.reserve(sidecar_offsets.size());
  for (size_t i = 0; i < sidecar_offsets.size(); ++i) {
    const size_t end = i + 1 < sidecar_offsets.size() ? sidecar_offsets[i + 1] : size_;
    sidecars_.push_back(Sidecar::Share(owner, owner->data() + sidecar_offsets[i], end - sidecar_offsets[i]));
  }
}

Payload::Payload(std::shared_ptr<BufferPool> pool, std::string_view message, std::vector<Sidecar> sidecars)
    : body_(std::move(pool), message.size(), /*alignment=*/1, /*aligned_offset=*/0),
      pool_(body_.pool()),
      bytes_counted_(body_.bytes_counted()),
      size_(message.size()),
      message_(body_.data(), message.copy(body_.data(), message.size())),
      sidecars_(std::move(sidecars)) {
  for (const Sidecar& sidecar : sidecars_) size_ += sidecar.size();
}

Result<Sidecar> Payload::GetSidecar(int index) const {
  if (index < 0 || static_cast<size_t>(index) >= sidecars_.size()) {
    return Status::InvalidArgument("there is no sidecar " + std::to_string(index) + " among the " +
                                   std::to_string(sidecars_.size()) + " received");
  }
  return sidecars_[index];
}

Status MoveTo(Result<Sidecar> found, Sidecar* sidecar) {
  if (found.ok()) *sidecar = std::move(*found);
  return found.status();
}

Status ParseMessage(std::string_view bytes, google::protobuf::MessageLite* message) {
  if (bytes.size() > kLargestUnmeasured) KRPC_RETURN_IF_ERROR(CheckParsedSize(bytes, *message));
  return ParseMessageWithoutLimit(bytes, message);
}

Status ParseMessageWithoutLimit(std::string_view bytes, google::protobuf::MessageLite* message) {
  if (check_utf8_until != TimePoint()) {
    if (std::chrono::steady_clock::now() >= check_utf8_until) {
      check_utf8_until = {};
    } else if (const google::protobuf::Message* const type = Scannable(*message)) {
      KRPC_RETURN_IF_ERROR(CheckUtf8(bytes, *type));
    }
  }
  return OutcomeOfParsing(message->ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size())), bytes,
                          *message);
}

Status OutcomeOfParsing(bool parsed, std::string_view bytes, const google::protobuf::MessageLite& message) {
  if (!parsed) return WhyNotParsed(bytes, message);
  if (!message.IsInitialized()) {
    return Status::Corruption(std::string(message.GetTypeName()) +
                              " lacks required fields: " + message.InitializationErrorString());
  }
  return {};
}

}  // namespace krpc::internal
