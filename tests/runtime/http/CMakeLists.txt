krpc_label_folder(optimized)

krpc_add_runtime_gtest(krpc_http_test grpc_test.cc scripted_peers_test.cc ../security/workshop.cc)
target_link_libraries(krpc_http_test PRIVATE krpc::http krpc::reflection krpc_probe_service)
target_compile_definitions(krpc_http_test PRIVATE "KRPC_TESTS_DIR=\"${PROJECT_SOURCE_DIR}/tests\"")

find_program(KRPC_GRPC_PYTHON python3 HINTS /usr/bin DOC "A Python that has grpcio and protobuf")
set(KRPC_GRPC_PEERS "" CACHE PATH "Where `./dev test --full` has put gRPC's and Connect's test programs")
set(programs $<TARGET_FILE:krpc_probe_server> $<TARGET_FILE:krpc_command>)
add_dependencies(krpc_optimized_tests krpc_probe_server krpc_command)

add_test(NAME krpc_http_quick_peers_test
  COMMAND "${KRPC_GRPC_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/quick_peers_test.py" ${programs})
# `./dev` unpacks etcd into build/etcd.
set_tests_properties(krpc_http_quick_peers_test PROPERTIES TIMEOUT 600
  ENVIRONMENT_MODIFICATION "PATH=path_list_append:${PROJECT_SOURCE_DIR}/build/etcd")

add_test(NAME krpc_http_full_peers_test
  COMMAND "${KRPC_PYARROW_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/full_peers_test.py" ${programs}
          "${CMAKE_CURRENT_BINARY_DIR}" "${KRPC_GRPC_PEERS}")
set_tests_properties(krpc_http_full_peers_test PROPERTIES LABELS full TIMEOUT 900)

# The programs for that test. Without them, it fails.
if(KRPC_GRPC_PEERS AND EXISTS "${KRPC_GRPC_PEERS}/proto")
  find_path(KRPC_GRPC_PROTO_DIR grpc/testing/test.proto PATHS /usr/share/grpc-proto REQUIRED)
  set(schemas empty.proto messages.proto test.proto)
  list(TRANSFORM schemas PREPEND "${KRPC_GRPC_PROTO_DIR}/grpc/testing/")
  krpc_add_library(krpc_interop_stubs PROTOS ${schemas} interop/orca.proto IMPORT_DIRS "${KRPC_GRPC_PROTO_DIR}" interop)
  add_executable(krpc_interop_peer interop/peer.cc)
  krpc_own_target(krpc_interop_peer)
  target_link_libraries(krpc_interop_peer PRIVATE krpc_interop_stubs krpc::http GTest::gtest)

  set(schemas client_compat.proto config.proto server_compat.proto service.proto)
  list(TRANSFORM schemas PREPEND "${KRPC_GRPC_PEERS}/proto/connectrpc/conformance/v1/")
  krpc_add_library(krpc_conformance_stubs PROTOS ${schemas} IMPORT_DIRS "${KRPC_GRPC_PEERS}/proto")
  foreach(side IN ITEMS client server)
    add_executable(krpc_conformance_${side} conformance/${side}.cc)
    krpc_own_target(krpc_conformance_${side})
    target_link_libraries(krpc_conformance_${side} PRIVATE krpc_conformance_stubs krpc::http)
  endforeach()
endif()
