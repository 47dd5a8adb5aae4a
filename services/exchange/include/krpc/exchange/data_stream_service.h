#pragma once

#include <krpc/exchange/stream_manager.h>
#include <krpc/server.h>

namespace krpc::exchange {

// Serves krpc.exchange.DataStreamService for `streams`. Call it before the server starts. Unless `options` says
// otherwise, EndDataStream goes ahead of data and has room of its own in the queue.
void AddDataStreamService(Server& server, StreamManager& streams, ServiceOptions options = {});

}  // namespace krpc::exchange
