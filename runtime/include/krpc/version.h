// The release that these headers belong to. docs/rpc/stability.md says what later ones keep.
#pragma once

// The build reads these three.
#define KRPC_VERSION_MAJOR 0
#define KRPC_VERSION_MINOR 2
#define KRPC_VERSION_PATCH 0

// For `#if`: release 1.2.3 is 1'002'003.
#define KRPC_VERSION (KRPC_VERSION_MAJOR * 1'000'000 + KRPC_VERSION_MINOR * 1'000 + KRPC_VERSION_PATCH)

// Generated headers check this. Raise it, here and in the plugin, when what they use of krpc::internal changes.
#define KRPC_INTERNAL_STUB_FORMAT 2
