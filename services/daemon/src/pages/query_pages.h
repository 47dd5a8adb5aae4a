// The page /queries and its metrics, for the two roles that take part in queries. Each function keeps what it is given.
#pragma once

#include <krpc/admission/client.h>
#include <krpc/control/node.h>
#include <krpc/exchange/filter_manager.h>
#include <krpc/exchange/stream_manager.h>
#include <krpc/status_server.h>

#include "query/query_runner.h"
#include "run/engine.h"

namespace krpc::daemon {

// What both roles have.
struct NodeParts {
  const control::Node& node;
  const exchange::StreamManager& streams;
  const exchange::FilterManager& filters;
};

void AddExecutorPage(StatusServer& status, NodeParts parts, const exec::Engine& engine);

void AddCoordinatorPage(StatusServer& status, NodeParts parts, const admission::AdmissionClient& admission,
                        const QueryRunner& runner, bool shows_sql);

}  // namespace krpc::daemon
