krpc_add_runtime_gtest(krpc_sql_service_test sql_service_test.cc)
target_link_libraries(krpc_sql_service_test PRIVATE krpc_daemon_sql)

# The rest start JVMs, which ThreadSanitizer cannot follow.

set(support "${PROJECT_SOURCE_DIR}/tests/runtime/support")
krpc_add_gtest(krpc_daemon_test
  SOURCES "${support}/checks.cc" "${support}/events.cc" catalog_faults_test.cc child.cc executor_test.cc
          listen_address_test.cc printer_test.cc query_options_test.cc script_test.cc
  LIBRARIES krpc_daemon_cluster krpc_daemon_krpcd krpc::testing)
target_include_directories(krpc_daemon_test PRIVATE "${support}/..")
set_target_properties(krpc_daemon_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(krpc_daemon_test krpcd)

foreach(name IN ITEMS cluster deploying folder outside refusal)
  add_test(NAME krpc_daemon_${name}_test COMMAND Python3::Interpreter -B -m unittest -v ${name}_test
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
set(environment "KRPC_BUILD_DIR=${PROJECT_BINARY_DIR}" "KRPC_CMAKE=${CMAKE_COMMAND}"
                "KRPC_FE_BUILD_DIR=${KRPC_FE_BUILD_DIR}" "JAVA_HOME=${KRPC_JAVA_HOME}")
set_tests_properties(krpc_daemon_test krpc_daemon_cluster_test krpc_daemon_deploying_test krpc_daemon_folder_test
                     krpc_daemon_outside_test krpc_daemon_refusal_test
                     PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")
set_tests_properties(krpc_daemon_cluster_test PROPERTIES LABELS outside COST 800)
set_tests_properties(krpc_daemon_deploying_test krpc_daemon_outside_test PROPERTIES LABELS "outside;full")
