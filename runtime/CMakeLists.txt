add_library(krpc_runtime
  src/base/clock.cc
  src/base/machine.cc
  src/base/recycling.cc
  src/base/status.cc
  src/base/text.cc
  src/base/thread.cc
  src/base/user_code.cc
  src/base/utf8.cc
  src/base/wait_queue.cc
  src/io/address.cc
  src/io/blocking_pool.cc
  src/io/byte_stream.cc
  src/io/certificate.cc
  src/io/coroutines.cc
  src/io/descriptor.cc
  src/io/event.cc
  src/io/event_loop.cc
  src/io/handshake_permit.cc
  src/io/io_threads.cc
  src/io/listening_socket.cc
  src/io/loop_group.cc
  src/io/openssl.cc
  src/io/socket.cc
  src/io/socket_address.cc
  src/io/stall_record.cc
  src/io/step_queue.cc
  src/io/subnets.cc
  src/io/task.cc
  src/io/task_group.cc
  src/io/timer.cc
  src/io/tls_context.cc
  src/io/tls_resumption.cc
  src/io/tls_session.cc
  src/io/watchers.cc
  src/call/buffer.cc
  src/call/error.cc
  src/call/message_scan.cc
  src/call/meters.cc
  src/call/outbound.cc
  src/call/payload.cc
  src/call/prometheus.cc
  src/call/remote_error.cc
  src/call/request_history.cc
  src/call/request_id.cc
  src/call/sidecar.cc
  src/call/sink.cc
  src/call/stream.cc
  src/call/stream_batch.cc
  src/call/stream_carrier.cc
  src/call/stream_ends.cc
  src/security/policy.cc
  src/security/redact.cc
  src/security/sasl.cc
  src/security/signed_token.cc
  src/security/unix_user.cc
  src/client/address_group.cc
  src/client/backend.cc
  src/client/balancing_transport.cc
  src/client/call_meters.cc
  src/client/call_table.cc
  src/client/channel.cc
  src/client/client_core.cc
  src/client/client_stream.cc
  src/client/connector.cc
  src/client/hedging_transport.cc
  src/client/itinerary.cc
  src/client/lane.cc
  src/client/lane_opener.cc
  src/client/membership.cc
  src/client/name_lookup.cc
  src/client/outbound_call.cc
  src/client/peer.cc
  src/client/pending_calls.cc
  src/client/retrying_transport.cc
  src/client/roster.cc
  src/client/rpc_controller.cc
  src/client/transport.cc
  src/server/call_queue.cc
  src/server/caller_watch.cc
  src/server/credential_expiry.cc
  src/server/drain.cc
  src/server/forgotten_senders.cc
  src/server/inbound_call.cc
  src/server/listener.cc
  src/server/loop_batch.cc
  src/server/method_executor.cc
  src/server/request_memory.cc
  src/server/request_room.cc
  src/server/result_tracker.cc
  src/server/router.cc
  src/server/rpc_context.cc
  src/server/served_meter.cc
  src/server/server.cc
  src/server/server_core.cc
  src/server/server_stream.cc
  src/server/service_host.cc
  src/server/session.cc
  src/server/session_list.cc
  src/server/snapshot.cc
  src/server/stall_watch.cc
  src/server/worker_pool.cc
  src/wire/krpc/client_connection.cc
  src/wire/krpc/client_negotiation.cc
  src/wire/krpc/compressed_body.cc
  src/wire/krpc/connection.cc
  src/wire/krpc/error_body.cc
  src/wire/krpc/frame_reader.cc
  src/wire/krpc/frame_sender.cc
  src/wire/krpc/frame_writer.cc
  src/wire/krpc/handshake.cc
  src/wire/krpc/negotiation.cc
  src/wire/krpc/read_turn.cc
  src/wire/krpc/server_connection.cc
  src/wire/krpc/server_negotiation.cc
  src/testing/mock_stream.cc
  src/testing/mock_transport.cc
  src/wiring.cc)
if(KRPC_WITH_KERBEROS)
  target_sources(krpc_runtime PRIVATE
    src/security/exit_barrier.cc src/security/gss_credentials.cc src/security/kerberos.cc)
  if(KRPC_BUILD_TESTS)  # For the linter.
    add_library(krpc_kerberos_absent OBJECT EXCLUDE_FROM_ALL src/security/kerberos_absent.cc)
    krpc_own_target(krpc_kerberos_absent)
    target_include_directories(krpc_kerberos_absent PRIVATE include src)
  endif()
else()
  target_sources(krpc_runtime PRIVATE src/security/kerberos_absent.cc)
endif()
add_library(krpc::runtime ALIAS krpc_runtime)
krpc_own_target(krpc_runtime)
_krpc_target_messages(krpc_runtime PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/proto" krpc/wire.proto)
target_include_directories(krpc_runtime PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE src)
target_link_libraries(krpc_runtime PUBLIC ${KRPC_PUBLIC_LIBRARIES} PRIVATE ${KRPC_PRIVATE_LIBRARIES})
set_target_properties(krpc_runtime PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  POSITION_INDEPENDENT_CODE ON)
# Compiling the files in a few batches takes half the time.
set_target_properties(krpc_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 15)

target_compile_options(krpc_runtime PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>)

if(PROJECT_IS_TOP_LEVEL)
  file(GLOB_RECURSE layered CONFIGURE_DEPENDS src/*.h src/*.cc)
  add_custom_command(OUTPUT layers.checked
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${CMAKE_CURRENT_SOURCE_DIR}/src" -P "${PROJECT_SOURCE_DIR}/cmake/project/KrpcLayers.cmake"
    COMMAND "${CMAKE_COMMAND}" -E touch layers.checked
    DEPENDS ${layered} "${PROJECT_SOURCE_DIR}/cmake/project/KrpcLayers.cmake"
    COMMENT "Checking the runtime's layers" VERBATIM)
  add_custom_target(krpc_layers DEPENDS layers.checked)
  add_dependencies(krpc_runtime krpc_layers)
endif()

add_subdirectory(kudu_compat)
add_subdirectory(reflection)
if(KRPC_BUILD_TESTING_LIBRARY)
  add_subdirectory(testing)
endif()
if(KRPC_BUILD_COMPRESSION)
  add_subdirectory(compression)
endif()
if(KRPC_BUILD_JWT)
  add_subdirectory(jwt)
endif()
if(KRPC_BUILD_HTTP)
  add_subdirectory(http)
endif()
if(KRPC_BUILD_STATUS_HTTP)
  add_subdirectory(status_http)
endif()
if(KRPC_BUILD_TOOLS)
  add_subdirectory(cli)
endif()
