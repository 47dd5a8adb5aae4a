#pragma once

#include <krpc/export.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace krpc::internal {

// Some editors begin a file with it, and protobuf's parsers refuse it.
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

KRPC_EXPORT bool IsUtf8(std::string_view bytes);

// Any bytes as valid UTF-8. What is not UTF-8, and each control character but a tab or line feed, is written as \xNN.
KRPC_EXPORT std::string ReadableText(std::string_view bytes);

// At most `max_bytes` of `text`, ending with a whole character, and then "..." if there was more.
KRPC_EXPORT std::string Abridged(std::string_view text, size_t max_bytes);

}  // namespace krpc::internal
