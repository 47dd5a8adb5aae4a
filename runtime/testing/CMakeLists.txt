# It uses only what the runtime exports, so that it also works with a shared runtime.
add_library(krpc_testing
  src/call_filter.cc
  src/frame_start.cc
  src/manual_clock.cc
  src/network.cc
  src/pipe.cc
  src/relay.cc
  src/relayed_connection.cc
  src/rule_book.cc
  src/unix_socket.cc)
add_library(krpc::testing ALIAS krpc_testing)
krpc_own_target(krpc_testing)
target_include_directories(krpc_testing PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE ../src)
target_link_libraries(krpc_testing PUBLIC krpc_runtime)
set_target_properties(krpc_testing PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  POSITION_INDEPENDENT_CODE ON
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0)
