krpc_add_library(krpc_reflection PROTOS proto/krpc/health/health.proto proto/krpc/reflection/reflection.proto
  IMPORT_DIRS proto)
add_library(krpc::reflection ALIAS krpc_reflection)
krpc_own_target(krpc_reflection)
krpc_register_schemas_once(krpc_reflection)
target_sources(krpc_reflection PRIVATE health.cc reflection.cc)
target_include_directories(krpc_reflection
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE ../src)
set_target_properties(krpc_reflection PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
if(NOT KRPC_INSTALL)
  set_target_properties(krpc_reflection PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
