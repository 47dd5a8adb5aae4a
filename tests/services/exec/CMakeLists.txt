krpc_add_gtest(krpc_engine_test
  SOURCES duck_test.cc engine_cluster.cc engine_test.cc scan_filters_test.cc schedule_test.cc sinks_test.cc
  LIBRARIES krpc_exec_run krpc_test_support
  LABELS exec)
set_target_properties(krpc_engine_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_subdirectory(files)
