#pragma once

#include <string>
#include <utility>
#include <vector>

#include "catalog/frontend_core.h"
#include "query/query_options.h"
#include "query/query_runner.h"
#include "sql/statement.h"

namespace krpc::daemon {

// Has the front end say what a statement needs, and gives it to whatever does that. Any thread may call it.
class Dispatcher {
 public:
  Dispatcher(catalog::internal::FrontendCore& frontend, QueryRunner& queries, QueryOptions defaults,
             std::vector<std::string> secret_files)
      : frontend_(frontend),
        queries_(queries),
        defaults_(std::move(defaults)),
        secret_files_(std::move(secret_files)) {}

  // As StatementRunner::Run.
  Result<SessionPB> Run(Statement& statement);

 private:
  catalog::internal::FrontendCore& frontend_;
  QueryRunner& queries_;
  const QueryOptions defaults_;
  const std::vector<std::string> secret_files_;
};

}  // namespace krpc::daemon
