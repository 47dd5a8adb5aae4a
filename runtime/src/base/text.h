// Wording for messages and logs. What base/ exports is for KRPC's other libraries.
#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/status.h>

#include <string>
#include <string_view>

namespace krpc::internal {

// A peer's text in quotes, cut short and escaped, so that it cannot forge or flood a log line.
KRPC_EXPORT std::string Quoted(std::string_view text);

// Protobuf's parser of JSON drops the backslash of an unknown escape, and so would change a Windows path in silence.
KRPC_EXPORT Status CheckJsonEscapes(std::string_view json);

// Only ASCII's letters change, whatever the locale.
KRPC_EXPORT std::string LowerCase(std::string_view text);

// As in "1.5 s" or "20 ms".
KRPC_EXPORT std::string DurationText(Duration duration);

// A NetworkError that reads "what: the system's words for `error_number`".
KRPC_EXPORT Status SystemError(std::string_view what, int error_number);

// The NetworkError for the end of a connection's bytes.
Status PeerClosed();

// The text of the exception that is being handled.
KRPC_EXPORT std::string CurrentExceptionText();

}  // namespace krpc::internal
