#pragma once

#include <krpc/authorizer.h>
#include <krpc/exchange/filter_manager.h>
#include <krpc/exchange/stream_manager.h>
#include <krpc/server.h>

namespace krpc::exchange {

// Serves krpc.exchange.DataStreamService for `streams`. Call it before Server::Start. Either may be destroyed first.
// With no `authorizer`, only the server's own identity may call.
//
// Unless `options` says otherwise, it has at most a worker for each core, or two on a single core. The small calls that
// ask for room or end a stream go ahead of batches and have their own places in the queue, so data cannot shut them
// out.
void AddDataStreamService(Server& server, StreamManager& streams, ServiceOptions options = {},
                          const Authorizer& authorizer = {});

// The same, and also serves the runtime filters of `filters`. The first form answers their calls with NotSupported.
// Unless `options` says otherwise, those calls go ahead of data too, and run on the service's workers.
void AddDataStreamService(Server& server, StreamManager& streams, FilterManager& filters, ServiceOptions options = {},
                          const Authorizer& authorizer = {});

}  // namespace krpc::exchange
