#pragma once

#include <krpc/mock.h>

#include <memory>

#include "call/buffer.h"
#include "call/stream.h"

namespace krpc::internal {

// Plays the server's part in `stream`, and then gives the outcome of its call to `answer`.
void PlayScript(const std::shared_ptr<MockScript>& script, const std::shared_ptr<Stream>& stream,
                std::shared_ptr<BufferPool> buffers, OutcomeReceiver answer);

}  // namespace krpc::internal
