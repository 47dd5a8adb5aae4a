krpc_add_gtest(krpc_exec_files_test SOURCES csv_test.cc csv_values_test.cc parquet_test.cc
               LIBRARIES krpc_exec_files)
set_target_properties(krpc_exec_files_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# DuckDB cannot write one.
target_compile_definitions(krpc_exec_files_test
  PRIVATE KRPC_WIDE_DECIMAL_FILE="${CMAKE_CURRENT_SOURCE_DIR}/wide_decimal.parquet")
