# Each folder under src/ is a layer, which knows only those listed before it.
add_library(krpc_runtime
  src/base/clock.cc
  src/base/flags.cc
  src/base/recycling.cc
  src/base/request_history.cc
  src/base/request_id.cc
  src/base/sidecar.cc
  src/base/status.cc
  src/base/text.cc
  src/base/thread.cc
  src/base/user_code.cc
  src/base/utf8.cc
  src/framing/buffer.cc
  src/framing/error_body.cc
  src/framing/frame_reader.cc
  src/framing/frame_writer.cc
  src/framing/message_scan.cc
  src/framing/payload.cc
  src/framing/remote_error.cc
  src/stats/meters.cc
  src/stats/prometheus.cc
  src/net/address.cc
  src/net/descriptor.cc
  src/net/listening_socket.cc
  src/net/socket.cc
  src/net/socket_address.cc
  src/net/subnets.cc
  src/security/certificate.cc
  src/security/openssl.cc
  src/security/redact.cc
  src/security/signed_token.cc
  src/security/tls_context.cc
  src/security/tls_session.cc
  src/security/unix_user.cc
  src/negotiation/client_negotiation.cc
  src/negotiation/negotiation.cc
  src/negotiation/policy.cc
  src/negotiation/sasl.cc
  src/negotiation/server_negotiation.cc
  src/loop/blocking_pool.cc
  src/loop/event_loop.cc
  src/loop/io_threads.cc
  src/loop/loop_group.cc
  src/loop/task.cc
  src/loop/timer.cc
  src/loop/watchers.cc
  src/connection/connection.cc
  src/connection/frame_sender.cc
  src/connection/handshake.cc
  src/connection/stream.cc
  src/client/call_meters.cc
  src/client/call_table.cc
  src/client/channel.cc
  src/client/client_connection.cc
  src/client/client_connection_reading.cc
  src/client/client_core.cc
  src/client/connector.cc
  src/client/diverted_call.cc
  src/client/outbound_call.cc
  src/client/peer.cc
  src/client/retrying_call.cc
  src/client/rpc_controller.cc
  src/server/call_queue.cc
  src/server/caller_watch.cc
  src/server/credential_expiry.cc
  src/server/forgotten_senders.cc
  src/server/inbound_call.cc
  src/server/listener.cc
  src/server/request_memory.cc
  src/server/result_tracker.cc
  src/server/rpc_context.cc
  src/server/served_meter.cc
  src/server/server.cc
  src/server/server_connection.cc
  src/server/server_connection_flow.cc
  src/server/server_core.cc
  src/server/server_shutdown.cc
  src/server/server_stats.cc
  src/server/service_host.cc
  src/server/worker_pool.cc)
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

add_subdirectory(kudu_compat)
add_subdirectory(reflection)
if(KRPC_BUILD_TESTING_LIBRARY)
  add_subdirectory(testing)
endif()
if(KRPC_BUILD_JWT)
  add_subdirectory(jwt)
endif()
if(KRPC_BUILD_STATUS_HTTP)
  add_subdirectory(status_http)
endif()
if(KRPC_BUILD_TOOLS)
  add_subdirectory(cli)
endif()
