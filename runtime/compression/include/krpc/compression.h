// Compression of messages and sidecars between KRPC's own peers. Link krpc::compression, and see
// docs/rpc/compression.md.
#pragma once

#include <krpc/export.h>
#include <krpc/fwd.h>

namespace krpc {

// Each is a value for ProxyOptions::compression and ServerOptions::compression, and lasts as long as the process.

// The quicker of the two.
KRPC_EXPORT const Codec* Lz4();

// Zstandard at level 1, which saves more bytes.
KRPC_EXPORT const Codec* Zstd();

}  // namespace krpc
