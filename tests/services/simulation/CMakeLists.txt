if(NOT TARGET krpc::control OR NOT TARGET krpc::admission)
  return()
endif()

# It has one thread, so it lacks the label `runtime`.
krpc_add_gtest(krpc_simulation_test
  SOURCES cluster.cc ledger.cc network.cc roles.cc simulation_test.cc world.cc
  LIBRARIES krpc::admission krpc::control glog::glog)
set_target_properties(krpc_simulation_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(krpc_simulation_test PRIVATE
  "${PROJECT_SOURCE_DIR}/tests/services"
  "${PROJECT_SOURCE_DIR}/services/admission/src"
  "${PROJECT_SOURCE_DIR}/services/control/src"
  "${PROJECT_SOURCE_DIR}/services/common/src"
  "${PROJECT_SOURCE_DIR}/runtime/src")
set_property(TEST krpc_simulation_test APPEND PROPERTY ENVIRONMENT "GTEST_FILTER=-*.Long*")

add_test(NAME krpc_simulation_full_test COMMAND krpc_simulation_test)
set_tests_properties(krpc_simulation_full_test PROPERTIES ENVIRONMENT KRPC_SEEDS=40 LABELS full TIMEOUT 1200)

add_executable(krpc_simulation_daemon daemon_main.cc)
krpc_own_target(krpc_simulation_daemon)
target_link_libraries(krpc_simulation_daemon PRIVATE krpc::admission krpc::control)
add_test(NAME krpc_simulation_kill_test
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/kill_test.py" $<TARGET_FILE:krpc_simulation_daemon>)
set_tests_properties(krpc_simulation_kill_test PROPERTIES TIMEOUT 300)
