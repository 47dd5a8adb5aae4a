// HTTP's header fields, and how gRPC and Connect spell values in them.
#pragma once

#include <krpc/clock.h>
#include <krpc/metadata.h>
#include <krpc/status.h>

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::http {

// For all the fields of one request or answer, counting 32 more for each, as HTTP/2 does.
inline constexpr size_t kMostFieldBytes = size_t{32} << 10;
inline size_t CostOfField(std::string_view name, std::string_view value) { return name.size() + value.size() + 32; }

// A list of fields is one string, in which a zero byte follows each name and each value.
inline void AddField(std::string& fields, std::string_view name, std::string_view value) {
  fields.append(name).append(1, '\0').append(value).append(1, '\0');
}

inline void ForEachField(std::string_view fields, const auto& visit) {
  while (!fields.empty()) {
    const std::string_view name(fields.data());
    const std::string_view value(name.data() + name.size() + 1);
    fields.remove_prefix(name.size() + value.size() + 2);
    visit(name, value);
  }
}

// InvalidArgument for an entry that HTTP cannot carry.
Status AddMetadata(std::string& fields, std::span<const MetadataEntry> metadata);

// Keeps a field, unless it belongs to the protocol or its name is no key. gRPC requires that what is kept can be sent
// back, so a value that could not is percent-encoded.
Status KeepAsMetadata(std::string_view name, std::string_view value, std::vector<MetadataEntry>& metadata);

// Nothing unless all of `digits` are.
inline std::optional<uint64_t> ParseNumber(std::string_view digits, int base = 10) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

// It writes no padding, and reads with or without.
std::string ToBase64(std::string_view bytes);
std::optional<std::string> FromBase64(std::string_view text);

// For grpc-message. What is not a whole escape stays as it is.
std::string PercentEncoded(std::string_view text);
std::string PercentDecoded(std::string_view text);

// As in "250m". The first rounds up, so that a server never gives up before its caller.
std::string GrpcTimeout(Duration timeout);
std::optional<Duration> ParseGrpcTimeout(std::string_view text);

}  // namespace krpc::http
