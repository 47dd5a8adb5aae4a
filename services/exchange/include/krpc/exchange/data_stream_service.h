#pragma once

#include <krpc/authorizer.h>
#include <krpc/exchange/filter_manager.h>
#include <krpc/exchange/stream_manager.h>
#include <krpc/server.h>

namespace krpc::exchange {

// Serves krpc.exchange.DataStreamService for `streams`. Call it before Server::Start. Either may be destroyed first.
// Unless `options` says otherwise, it has at most a worker for each core, or two on a single core, and polls and ends
// go ahead of data and have room of their own in the queue. With no `authorizer`, only the server's own identity may
// call.
void AddDataStreamService(Server& server, StreamManager& streams, ServiceOptions options = {},
                          const Authorizer& authorizer = {});

// The same with runtime filters, whose calls the first form answers with NotSupported. Unless `options` says otherwise,
// they go ahead of data too, and run on the service's workers.
void AddDataStreamService(Server& server, StreamManager& streams, FilterManager& filters, ServiceOptions options = {},
                          const Authorizer& authorizer = {});

}  // namespace krpc::exchange
