// What krpcd adds to its status server. Each function adds a page and its metrics, and keeps what it is given.
#pragma once

#include <krpc/admission/controller.h>
#include <krpc/jni/jvm.h>
#include <krpc/status_server.h>

#include "query/query_runner.h"
#include "run/engine.h"

namespace krpc::daemon {

void AddJvmPage(StatusServer& status, const jni::Jvm& jvm);

void AddPoolsPage(StatusServer& status, const admission::Controller& controller);

// What the two roles that take part in queries both have.
struct NodeParts {
  const control::Node& node;
  const exchange::StreamManager& streams;
  const exchange::FilterManager& filters;
};

void AddExecutorPage(StatusServer& status, NodeParts parts, const exec::Engine& engine);

void AddCoordinatorPage(StatusServer& status, NodeParts parts, const admission::AdmissionClient& admission,
                        const QueryRunner& runner, bool shows_sql);

}  // namespace krpc::daemon
