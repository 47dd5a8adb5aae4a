add_library(krpc_status_http src/html.cc src/http_server.cc src/json.cc src/rpcz.cc src/status_server.cc)
add_library(krpc::status_http ALIAS krpc_status_http)
krpc_own_target(krpc_status_http)
target_include_directories(krpc_status_http
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE ../src)
target_link_libraries(krpc_status_http PUBLIC krpc::runtime PRIVATE krpc::microhttpd)
set_target_properties(krpc_status_http PROPERTIES
  CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
