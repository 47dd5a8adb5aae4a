add_library(krpc_http
  src/answers.cc
  src/client_connection.cc
  src/client_exchange.cc
  src/exchange.cc
  src/fields.cc
  src/gate.cc
  src/grpc_status.cc
  src/http.cc
  src/http1.cc
  src/http2.cc
  src/inbox.cc
  src/link.cc
  src/mailbox.cc
  src/reflector.cc
  src/server_connection.cc
  src/server_exchange.cc
  src/standard_services.cc)
add_library(krpc::http ALIAS krpc_http)
krpc_own_target(krpc_http)
_krpc_target_messages(krpc_http PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/proto" krpc/http/messages.proto)
krpc_register_schemas_once(krpc_http)
target_include_directories(krpc_http PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE ../src)
target_include_directories(krpc_http SYSTEM PRIVATE "${KRPC_BEAST_INCLUDE_DIR}")
target_link_libraries(krpc_http PUBLIC krpc::runtime PRIVATE krpc::reflection krpc::nghttp2 ${KRPC_PRIVATE_LIBRARIES})
target_compile_options(krpc_http PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>)
set_target_properties(krpc_http PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  POSITION_INDEPENDENT_CODE ON
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0)
get_target_property(generated krpc_http KRPC_GENERATED_DIR)
set_source_files_properties(src/http1.cc "${generated}/krpc/http/messages.pb.cc" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
