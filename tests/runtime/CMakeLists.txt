add_subdirectory(support)

# Each program is compiled as one unit, as its files share most of their templates.
function(krpc_add_runtime_gtest name)
  krpc_add_gtest(${name} SOURCES ${ARGN} LIBRARIES krpc_test_support LABELS runtime)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

krpc_add_runtime_gtest(krpc_client_test
  calling_test.cc
  cancellation_test.cc
  deadline_test.cc
  io_threads_test.cc
  resolver_test.cc
  shared_reading_test.cc
  transport_test.cc)

krpc_add_runtime_gtest(krpc_server_test
  coroutine_handler_test.cc
  dispatch_test.cc
  errors_test.cc
  exactly_once_test.cc
  lifetime_test.cc
  limits_test.cc
  queue_test.cc
  serving_test.cc
  shutdown_test.cc
  sidecar_test.cc)

krpc_add_runtime_gtest(krpc_unit_test address_test.cc request_tracker_test.cc status_test.cc task_test.cc)

# A shared runtime hides its internals.
if(NOT BUILD_SHARED_LIBS)
  target_sources(krpc_unit_test PRIVATE
    internals/call_queue_test.cc
    internals/framing_test.cc
    internals/negotiation_test.cc
    internals/result_tracker_test.cc)
  target_include_directories(krpc_unit_test PRIVATE "${PROJECT_SOURCE_DIR}/runtime/src")
  target_include_directories(krpc_unit_test SYSTEM PRIVATE "$<TARGET_PROPERTY:krpc_runtime,KRPC_GENERATED_DIR>")
endif()

add_subdirectory(testing)
