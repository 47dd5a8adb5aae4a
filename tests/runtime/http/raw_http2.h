// Frames of HTTP/2, for peers that a test scripts.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace krpc::http2 {

using Fields = std::vector<std::pair<std::string, std::string>>;

inline constexpr std::string_view kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

enum FrameType { kData = 0, kHeaders = 1, kReset = 3, kSettings = 4, kPing = 6, kGoAway = 7 };
enum FrameFlag { kAck = 1, kEndStream = 1, kEndHeaders = 4 };

inline std::string FourBytes(size_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16), static_cast<char>(number >> 8),
          static_cast<char>(number)};
}

inline std::string Frame(FrameType type, int flags, int stream, std::string_view payload) {
  return (FourBytes(payload.size() << 8 | type) + static_cast<char>(flags) + FourBytes(stream)).append(payload);
}

// With neither HPACK's tables nor its Huffman code, so that mutations make sense. Each text is under 127 bytes.
inline std::string Headers(int flags, int stream, const Fields& fields) {
  std::string block;
  for (const auto& [name, value] : fields) {
    block.append(1, '\0').append(1, static_cast<char>(name.size())).append(name);
    block.append(1, static_cast<char>(value.size())).append(value);
  }
  return Frame(kHeaders, flags | kEndHeaders, stream, block);
}

inline std::string Prefixed(std::string_view message, bool is_compressed = false) {
  return (static_cast<char>(is_compressed) + FourBytes(message.size())).append(message);
}

}  // namespace krpc::http2
