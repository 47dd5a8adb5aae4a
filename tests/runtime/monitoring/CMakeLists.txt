krpc_add_runtime_gtest(krpc_monitoring_test prometheus_test.cc stats_test.cc status_server_test.cc)
target_link_libraries(krpc_monitoring_test PRIVATE krpc::status_http)

add_test(NAME krpc_status_pages_test COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/pages_test.py"
                                             $<TARGET_FILE:krpc_probe_server>)
# `./dev` unpacks promtool into build/promtool.
set_tests_properties(krpc_status_pages_test PROPERTIES
  TIMEOUT 600
  ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/interop"
  ENVIRONMENT_MODIFICATION "PATH=path_list_append:${PROJECT_SOURCE_DIR}/build/promtool")
