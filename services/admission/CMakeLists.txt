krpc_add_service_library(admission
  PROTOS krpc/admission/admission.proto krpc/admission/membership.proto krpc/admission/pools.proto
  SOURCES
    src/admission/client.cc
    src/admission/client_core.cc
    src/admission/client_lease.cc
    src/admission/controller.cc
    src/admission/controller_core.cc
    src/admission/controller_leases.cc
    src/admission/endpoint.cc
    src/admission/executor_table.cc
    src/admission/member.cc
    src/admission/member_core.cc
    src/admission/messages.cc
    src/admission/placement.cc
    src/admission/pools.cc
    src/admission/scheduler.cc
  PUBLIC krpc::common)
