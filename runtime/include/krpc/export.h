#pragma once

// Marks what a shared build of the runtime exports. All else is hidden.
#define KRPC_EXPORT [[gnu::visibility("default")]]
