find_package(CLI11 REQUIRED)

set(BUILD_SHARED_LIBS OFF)  # The stubs are not installed, so they go into the program.
krpc_add_library(krpc_probe_stubs PROTOS probe.proto)
krpc_own_target(krpc_probe_stubs)

add_library(krpc_probe_service STATIC probe_service.cc)
krpc_own_target(krpc_probe_service)
target_include_directories(krpc_probe_service PUBLIC .)
target_link_libraries(krpc_probe_service PUBLIC krpc_probe_stubs)

add_executable(krpc_probe_server probe_server.cc)
krpc_own_target(krpc_probe_server)
set_target_properties(krpc_probe_server PROPERTIES OUTPUT_NAME krpc-probe-server)
target_link_libraries(krpc_probe_server PRIVATE krpc_probe_service glog::glog CLI11::CLI11)
if(KRPC_BUILD_STATUS_HTTP)
  target_link_libraries(krpc_probe_server PRIVATE krpc::status_http)
  target_compile_definitions(krpc_probe_server PRIVATE KRPC_HAS_STATUS_HTTP)
endif()
