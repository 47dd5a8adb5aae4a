#pragma once

#include <krpc/authorizer.h>
#include <krpc/exchange/filter_manager.h>
#include <krpc/exchange/stream_manager.h>
#include <krpc/server.h>

namespace krpc::exchange {

// Serves krpc.exchange.DataStreamService for `streams`. Call it before Server::Start. Either may be destroyed first.
// Unless `options` says otherwise, EndDataStream goes ahead of data and has room of its own in the queue.
// With no `authorizer`, only the server's own identity may call.
void AddDataStreamService(Server& server, StreamManager& streams, ServiceOptions options = {},
                          const Authorizer& authorizer = {});

// The same with runtime filters, whose calls the first form answers with NotSupported. Unless `options` says otherwise,
// they go ahead of data too, and run on the service's workers.
void AddDataStreamService(Server& server, StreamManager& streams, FilterManager& filters, ServiceOptions options = {},
                          const Authorizer& authorizer = {});

}  // namespace krpc::exchange
