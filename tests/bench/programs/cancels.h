// Times a cancel from Query::Cancel in one process to the stop token in another. Both read the machine's one clock.
#pragma once

#include <krpc/control/node.h>

#include <functional>
#include <stop_token>

namespace krpc_bench {

// Runs one query at a time, which waits to be stopped and then reports when that was.
krpc::control::NodeOptions StopwatchExecutor();

// Starts and cancels one query after another until `stop`.
void CancelQueries(krpc::Client& client, const krpc::Address& executor, const std::stop_token& stop,
                   const std::function<void(krpc::Duration)>& record);

}  // namespace krpc_bench
