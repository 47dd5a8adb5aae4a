#pragma once

#include <functional>

namespace krpc::exchange {

// Tells an engine's own scheduler when to try again. A `Try...` method that gives false keeps a copy of its waker, and
// runs it once, when the wait is over. A sender or receiver keeps only the latest.
//
// It should only put the engine's task back in its queue. It may run on any thread: an I/O thread, or one that is in a
// call to the exchange. It may run before the method has returned, or after the sender or receiver has been destroyed.
// So it must not block, must own what it uses, and must take no lock that is held during a call to the exchange.
using Waker = std::function<void()>;

}  // namespace krpc::exchange
