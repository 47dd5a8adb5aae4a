#pragma once

#include "cluster/sql_runner.h"

namespace krpc::daemon {

// Runs what is typed on the terminal, until the user leaves. A statement's failure is shown, not returned.
Status RunShell(SqlRunner& runner);

}  // namespace krpc::daemon
