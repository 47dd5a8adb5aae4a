#pragma once

#include <krpc/export.h>

#include <string>

namespace google::protobuf {
class Message;
}

namespace krpc {

// `message` on one line, for a log. The values of fields marked (kudu.REDACT) or debug_redact are left out, at any
// depth, and so are unknown fields and the contents of an Any, which could hide them.
KRPC_EXPORT std::string RedactedText(const google::protobuf::Message& message);

}  // namespace krpc
