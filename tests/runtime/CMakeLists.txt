krpc_label_folder(optimized)
add_subdirectory(support)

# Each program is compiled as one unit, as its files share most of their templates.
function(krpc_add_runtime_gtest name)
  krpc_add_gtest(${name} SOURCES ${ARGN} LIBRARIES krpc_test_support LABELS runtime)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Runs a program's tests a second time, over TLS.
function(krpc_also_test_encrypted name)
  add_test(NAME ${name}_encrypted COMMAND ${name} --encrypted)
  set_tests_properties(${name}_encrypted PROPERTIES LABELS runtime TIMEOUT 600)
endfunction()

krpc_add_runtime_gtest(krpc_client_test
  calling_test.cc
  cancellation_test.cc
  deadline_test.cc
  interceptor_test.cc
  io_threads_test.cc
  lanes_test.cc
  resolver_test.cc
  retry_test.cc
  shared_reading_test.cc
  time_limit_test.cc
  transport_test.cc
  waiting_test.cc)
krpc_also_test_encrypted(krpc_client_test)

krpc_add_runtime_gtest(krpc_server_test
  abandoned_call_test.cc
  caller_status_test.cc
  coroutine_handler_test.cc
  dispatch_test.cc
  errors_test.cc
  exactly_once_test.cc
  fairness_test.cc
  lifetime_test.cc
  limits_test.cc
  listening_test.cc
  queue_hooks_test.cc
  queue_test.cc
  serving_test.cc
  shutdown_test.cc
  sidecar_test.cc)
krpc_also_test_encrypted(krpc_server_test)

krpc_add_runtime_gtest(krpc_failover_test
  failover/choosing_test.cc
  failover/health_test.cc
  failover/moving_test.cc
  failover/notices_test.cc)
target_link_libraries(krpc_failover_test PRIVATE krpc_pipes_stubs)

krpc_add_library(krpc_secrets_stubs PROTOS security/secrets.proto IMPORT_DIRS security)
krpc_add_runtime_gtest(krpc_security_test
  security/certificate_test.cc
  security/defaults_test.cc
  security/expiry_test.cc
  security/kerberos_test.cc
  security/redact_test.cc
  security/tls_test.cc
  security/token_test.cc
  security/workshop.cc)
target_link_libraries(krpc_security_test PRIVATE krpc::jwt krpc_secrets_stubs OpenSSL::Crypto)
target_compile_definitions(krpc_security_test
  PRIVATE "KRPC_TESTS_DIR=\"${PROJECT_SOURCE_DIR}/tests\"" "KRPC_COMMAND=\"$<TARGET_FILE:krpc_command>\"")
# The tests that run `krpc` go apart, so that it need not be built for ThreadSanitizer.
set_tests_properties(krpc_security_test PROPERTIES ENVIRONMENT "GTEST_FILTER=-*.TheCommand*")
add_test(NAME krpc_command_security_test COMMAND krpc_security_test --gtest_filter=*.TheCommand*)
set_tests_properties(krpc_command_security_test PROPERTIES TIMEOUT 600)

krpc_add_runtime_gtest(krpc_unit_test address_test.cc request_tracker_test.cc status_test.cc task_test.cc)

# A shared runtime hides its internals.
if(NOT BUILD_SHARED_LIBS)
  target_sources(krpc_unit_test PRIVATE
    internals/call_queue_test.cc
    internals/caller_spin_test.cc
    internals/compressed_framing_test.cc
    internals/credential_expiry_test.cc
    internals/framing_test.cc
    internals/handler_cost_test.cc
    internals/handshake_permit_test.cc
    internals/listening_socket_test.cc
    internals/machine_test.cc
    internals/negotiation_test.cc
    internals/result_tracker_test.cc
    internals/silence_meter_test.cc
    internals/small_call_meter_test.cc)
  target_link_libraries(krpc_unit_test PRIVATE krpc::compression)
  target_sources(krpc_security_test PRIVATE internals/kerberos_negotiation_test.cc internals/resumption_test.cc)
  foreach(name IN ITEMS krpc_unit_test krpc_security_test)
    target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/runtime/src")
    target_include_directories(${name} SYSTEM PRIVATE "$<TARGET_PROPERTY:krpc_runtime,KRPC_GENERATED_DIR>")
  endforeach()
endif()

krpc_add_gtest(krpc_service_time_limit_test
  SOURCES service_time_limit_test.cc LIBRARIES krpc::admission krpc::control krpc::exchange)

add_subdirectory(coroutines)
add_subdirectory(http)
add_subdirectory(monitoring)
add_subdirectory(parsing)
add_subdirectory(store)
add_subdirectory(streams)
add_subdirectory(testing)
add_subdirectory(tools)
