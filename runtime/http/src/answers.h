// How a server words its answers, and reads JSON. Any thread may call these.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "call/responder.h"

namespace krpc::http {

// A call's id has this in its low bits, so that a handler's thread can encode the answer without asking the loop.
enum class Dialect { kGrpc, kGrpcHealth, kConnectProto, kConnectJson, kHealthz };
inline constexpr int kDialectBits = 3;

inline Dialect DialectOf(int32_t call_id) { return static_cast<Dialect>(call_id & ((1 << kDialectBits) - 1)); }
inline bool IsGrpc(Dialect dialect) { return dialect == Dialect::kGrpc || dialect == Dialect::kGrpcHealth; }

// A Packet. For gRPC, its fields are the trailers.
Result<internal::OutboundFrame> EncodeAnswer(int32_t call_id, const internal::Answer& answer, size_t max_frame_bytes);

// A Packet of plain text.
internal::OutboundFrame EncodeText(int32_t call_id, int http_status, std::string_view text);

// `type` is the full name of one of the program's messages.
Result<std::string> JsonToProtobuf(const std::string& type, std::string_view json);

}  // namespace krpc::http
