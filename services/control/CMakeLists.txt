krpc_add_service_library(control
  PROTOS krpc/control/control.proto
  SOURCES
    src/control/coordinator_core.cc
    src/control/coordinator_links.cc
    src/control/drain_core.cc
    src/control/executor_core.cc
    src/control/executor_reports.cc
    src/control/report_log.cc
    src/control/query_state.cc
    src/control/node.cc
    src/control/node_core.cc
    src/control/service.cc
    src/control/shutdown.cc
  PUBLIC krpc::common)
