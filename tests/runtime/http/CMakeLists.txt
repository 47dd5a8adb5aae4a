krpc_label_folder(optimized)

krpc_add_runtime_gtest(krpc_http_test grpc_test.cc ../security/workshop.cc)
target_link_libraries(krpc_http_test PRIVATE krpc::http krpc::reflection krpc_probe_service)
target_compile_definitions(krpc_http_test PRIVATE "KRPC_TESTS_DIR=\"${PROJECT_SOURCE_DIR}/tests\"")

find_program(KRPC_GRPC_PYTHON python3 HINTS /usr/bin DOC "A Python that has grpcio and protobuf")
set(others "${KRPC_GRPC_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/other_clients_test.py"
  $<TARGET_FILE:krpc_probe_server> $<TARGET_FILE:krpc_command>)
add_test(NAME krpc_http_other_clients_test COMMAND ${others})
add_test(NAME krpc_http_damage_long_test COMMAND ${others} -k damaged)
set_tests_properties(krpc_http_other_clients_test PROPERTIES TIMEOUT 600)
set_tests_properties(krpc_http_damage_long_test PROPERTIES LABELS full ENVIRONMENT KRPC_DAMAGED_REQUESTS=200000)
add_dependencies(krpc_optimized_tests krpc_probe_server krpc_command)
