// Gives clients and servers their wire. Nothing else above the wires names one.
#include <krpc/client.h>
#include <krpc/server.h>

#include <utility>

#include "client/client_core.h"
#include "server/server_core.h"
#include "wire/krpc/client_connection.h"
#include "wire/krpc/server_connection.h"

namespace krpc {

Client::Client(ClientOptions options)
    : io_threads_(options.io_threads != nullptr ? options.io_threads : std::make_shared<IoThreads>()),
      core_(std::make_shared<internal::ClientCore>(std::move(options), internal::LoopGroup::Of(*io_threads_),
                                                   &internal::ClientConnection::Dial)) {}

Client::Client() : Client(ClientOptions()) {}

Server::Server(ServerOptions options)
    : io_threads_(options.io_threads != nullptr ? options.io_threads : std::make_shared<IoThreads>()),
      core_(std::make_shared<internal::ServerCore>(std::move(options), internal::LoopGroup::Of(*io_threads_),
                                                   &internal::ServerConnection::Accept)) {}

Server::Server() : Server(ServerOptions()) {}

}  // namespace krpc
