#include "fields.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "io/openssl.h"

namespace krpc::http {
namespace {

constexpr std::array<std::pair<char, Duration>, 6> kTimeUnits{{{'n', std::chrono::nanoseconds(1)},
                                                               {'u', std::chrono::microseconds(1)},
                                                               {'m', std::chrono::milliseconds(1)},
                                                               {'S', std::chrono::seconds(1)},
                                                               {'M', std::chrono::minutes(1)},
                                                               {'H', std::chrono::hours(1)}}};
constexpr int64_t kLargestTimeCount = 99'999'999;

bool BelongsToProtocol(std::string_view name) {
  static constexpr std::array<std::string_view, 14> kNames = {
      "te",     "content-type", "content-length", "content-encoding", "accept-encoding",   "connection", "keep-alive",
      "expect", "host",         "upgrade",        "proxy-connection", "transfer-encoding", "trailer",    "krpc-code"};
  if (name.starts_with("grpc-")) return name != "grpc-trace-bin" && name != "grpc-tags-bin";
  return name.starts_with(':') || name.starts_with("connect-") || std::ranges::find(kNames, name) != kNames.end();
}

bool IsPrintable(char c) { return c >= ' ' && c <= '~'; }

bool SuitsKey(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_' || c == '.'; }

bool IsKey(std::string_view key) { return !key.empty() && std::ranges::all_of(key, &SuitsKey); }

bool IsAsciiValue(std::string_view value) {
  return std::ranges::all_of(value, &IsPrintable) && !value.starts_with(' ') && !value.ends_with(' ');
}

}  // namespace

Status AddMetadata(std::string& fields, std::span<const MetadataEntry> metadata) {
  for (const auto& [given_key, value] : metadata) {
    const std::string key = internal::LowerCase(given_key);
    const auto refuse = [&key](const char* why) {
      return Status::InvalidArgument("gRPC and HTTP cannot carry the metadata " + internal::Quoted(key) + ": " + why);
    };
    if (!IsKey(key)) return refuse("a key has only letters, digits and -_.");
    if (BelongsToProtocol(key)) return refuse("they use that key themselves");
    const bool is_binary = key.ends_with("-bin");
    if (!is_binary && !IsAsciiValue(value)) {
      return refuse("unless the key ends in -bin, a value is printable ASCII with no space around it");
    }
    AddField(fields, key, is_binary ? ToBase64(value) : value);
  }
  return {};
}

Status KeepAsMetadata(std::string_view name, std::string_view value, std::vector<MetadataEntry>& metadata) {
  if (BelongsToProtocol(name) || !IsKey(name)) return {};
  if (!name.ends_with("-bin")) {
    metadata.push_back({std::string(name), IsAsciiValue(value) ? std::string(value) : PercentEncoded(value)});
    return {};
  }
  // A proxy may have joined several with commas.
  for (size_t start = 0; start <= value.size() && metadata.size() <= kMaxMetadataEntries;) {
    const size_t end = std::min(value.find(',', start), value.size());
    start = std::min(value.find_first_not_of(' ', start), end);
    std::optional<std::string> bytes = FromBase64(value.substr(start, end - start));
    if (!bytes) return Status::InvalidArgument("the metadata " + internal::Quoted(name) + " is not in base64");
    metadata.push_back({std::string(name), std::move(*bytes)});
    start = end + 1;
  }
  return {};
}

std::string ToBase64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  EVP_EncodeBlock(internal::AsWritableBytes(text), internal::AsBytes(bytes), static_cast<int>(bytes.size()));
  text.resize((bytes.size() * 4 + 2) / 3);
  return text;
}

std::optional<std::string> FromBase64(std::string_view text) {
  std::string padded(text.substr(0, text.find_last_not_of('=') + 1));
  const size_t digits = padded.size();
  if (digits % 4 == 1 || padded.find('=') != std::string::npos) return std::nullopt;
  padded.resize((digits + 3) / 4 * 4, '=');
  std::string bytes(padded.size(), '\0');
  if (EVP_DecodeBlock(internal::AsWritableBytes(bytes), internal::AsBytes(padded), static_cast<int>(padded.size())) < 0)
    return std::nullopt;
  bytes.resize(digits * 3 / 4);
  return bytes;
}

std::string PercentEncoded(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    const bool is_outer_space = byte == ' ' && (i == 0 || i + 1 == text.size());
    if (IsPrintable(text[i]) && byte != '%' && !is_outer_space) {
      encoded += text[i];
    } else {
      encoded += {'%', kDigits[byte >> 4], kDigits[byte & 15]};
    }
  }
  return encoded;
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto byte = text[0] == '%' && text.size() >= 3 ? ParseNumber(text.substr(1, 2), 16) : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

std::string GrpcTimeout(Duration timeout) {
  for (const auto& [letter, unit] : kTimeUnits) {
    const int64_t count = std::max<int64_t>((timeout - Duration(1)) / unit + 1, 1);
    if (count <= kLargestTimeCount) return std::to_string(count) + letter;
  }
  return std::to_string(kLargestTimeCount) + 'H';
}

std::optional<Duration> ParseGrpcTimeout(std::string_view text) {
  const std::optional<uint64_t> count = ParseNumber(text.substr(0, text.size() - 1));
  if (!count || *count > kLargestTimeCount) return std::nullopt;
  for (const auto& [letter, unit] : kTimeUnits) {
    const auto whole = static_cast<int64_t>(*count);
    if (letter == text.back()) return whole > kNoTimeout / unit ? kNoTimeout : whole * unit;
  }
  return std::nullopt;
}

}  // namespace krpc::http
