find_package(CLI11 REQUIRED)

set(BUILD_SHARED_LIBS OFF)  # The stubs are not installed, so they go into the program.
krpc_add_library(krpc_probe_stubs PROTOS probe.proto streams.proto)
krpc_own_target(krpc_probe_stubs)

add_library(krpc_probe_service STATIC probe_service.cc streams_service.cc)
krpc_own_target(krpc_probe_service)
target_include_directories(krpc_probe_service PUBLIC .)
target_link_libraries(krpc_probe_service PUBLIC krpc_probe_stubs)

add_executable(krpc_probe_server probe_server.cc)
krpc_own_target(krpc_probe_server)
set_target_properties(krpc_probe_server PROPERTIES OUTPUT_NAME krpc-probe-server)
target_include_directories(krpc_probe_server PRIVATE ../src)
target_link_libraries(krpc_probe_server PRIVATE krpc_probe_service krpc::reflection glog::glog CLI11::CLI11)
if(KRPC_BUILD_STATUS_HTTP)
  target_link_libraries(krpc_probe_server PRIVATE krpc::status_http)
  target_compile_definitions(krpc_probe_server PRIVATE KRPC_HAS_STATUS_HTTP)
endif()

add_executable(krpc_command
  command/bench.cc
  command/bench_report.cc
  command/bench_requests.cc
  command/bench_schedule.cc
  command/blank_message.cc
  command/call.cc
  command/call_output.cc
  command/describe.cc
  command/files.cc
  command/flags.cc
  command/gaps.cc
  command/health.cc
  command/json.cc
  command/main.cc
  command/message_text.cc
  command/near_name.cc
  command/prepared_call.cc
  command/request_template.cc
  command/request_texts.cc
  command/schema.cc
  command/schema_files.cc)
krpc_own_target(krpc_command)
set_target_properties(krpc_command PROPERTIES OUTPUT_NAME krpc RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(krpc_command PRIVATE ../src)
target_compile_definitions(krpc_command PRIVATE KRPC_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(krpc_command
  PRIVATE krpc::reflection krpc::kudu_compat krpc::kudu_pb_util glog::glog CLI11::CLI11)

if(KRPC_BUILD_HTTP)
  foreach(program IN ITEMS krpc_probe_server krpc_command)
    target_link_libraries(${program} PRIVATE krpc::http)
    target_compile_definitions(${program} PRIVATE KRPC_HAS_HTTP)
  endforeach()
  target_include_directories(krpc_command PRIVATE ../http/src)
endif()
if(KRPC_BUILD_COMPRESSION)
  foreach(program IN ITEMS krpc_probe_server krpc_command)
    target_link_libraries(${program} PRIVATE krpc::compression)
    target_compile_definitions(${program} PRIVATE KRPC_HAS_COMPRESSION)
  endforeach()
endif()
