krpc_add_service_library(common
  PROTOS krpc/common.proto
  SOURCES src/common/authorizer.cc src/common/environment.cc src/common/reachable.cc src/common/strand.cc
          src/common/unique_id.cc src/common/wire.cc)
