#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <krpc/remote_error.h>

#include <array>
#include <optional>
#include <ostream>
#include <utility>

#include "call/error.h"
#include "call/payload.h"

namespace krpc {
namespace {

// Far more than a host name and a port. A peer could make a longer text into millions of addresses.
constexpr size_t kLongestRedirect = 1024;

Result<std::string> FindExtension(const std::string& extensions, int extension_number) {
  // Field by field, since an UnknownFieldSet of a peer's making can be forty times the size of its bytes.
  using Format = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(extensions.data()),
                                               static_cast<int>(extensions.size()));
  // A message field that comes in several pieces is their concatenation.
  std::optional<std::string> bytes;
  while (const uint32_t tag = input.ReadTag()) {
    std::string piece;
    const bool is_wanted = tag == Format::MakeTag(extension_number, Format::WIRETYPE_LENGTH_DELIMITED);
    if (!(is_wanted ? Format::ReadBytes(&input, &piece) : Format::SkipField(&input, tag))) {
      return Status::Corruption("the error's extensions cannot be read");
    }
    if (is_wanted) (bytes ? *bytes : bytes.emplace()) += piece;
  }
  if (!bytes) return Status::NotFound("the error has no extension " + std::to_string(extension_number));
  return std::move(*bytes);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, RpcErrorCode code) {
  constexpr std::array kNames = {"kNone",
                                 "kApplication",
                                 "kNoSuchMethod",
                                 "kNoSuchService",
                                 "kServerTooBusy",
                                 "kInvalidRequest",
                                 "kRequestStale",
                                 "kUnavailable",
                                 "8",
                                 "9",
                                 "kUnknown",
                                 "kServerShuttingDown",
                                 "kInvalidRpcHeader",
                                 "kDeserializingRequest",
                                 "kVersionMismatch",
                                 "kUnauthorized",
                                 "kInvalidAuthenticationToken",
                                 "kInvalidAuthorizationToken",
                                 "kInvalidJwt"};
  const auto number = static_cast<size_t>(code);
  return number < kNames.size() ? out << kNames[number] : out << static_cast<int>(code);
}

Status MakeRemoteError(RpcErrorCode code, const Status& cause) {
  return internal::StatusOf(internal::ErrorOfHandler(code, cause));
}

Status MakeRemoteError(int extension_number, std::string_view message, const google::protobuf::MessageLite& details) {
  return internal::StatusOf(internal::ErrorOfHandler(extension_number, message, details));
}

Status RemoteError::cause() const {
  for (int number = 1; number <= static_cast<int>(StatusCode::kTimedOut); ++number) {
    const auto code = static_cast<StatusCode>(number);
    const std::string prefix = std::string(ToString(code)) + ": ";
    if (message_.starts_with(prefix)) return {code, message_.substr(prefix.size())};
  }
  return Status::RuntimeError(message_);
}

std::optional<Address> RemoteError::redirect() const {
  if (code_ != RpcErrorCode::kUnavailable) return std::nullopt;
  const Result<std::string> text = FindExtension(extensions_, internal::kRedirectField);
  if (!text.ok()) return std::nullopt;
  return text->empty() || text->size() > kLongestRedirect ? Address() : Address(*text);
}

Status RemoteError::GetDetails(int extension_number, google::protobuf::MessageLite* details) const {
  const Result<std::string> bytes = FindExtension(extensions_, extension_number);
  return bytes.ok() ? internal::ParseMessage(*bytes, details) : bytes.status();
}

}  // namespace krpc
