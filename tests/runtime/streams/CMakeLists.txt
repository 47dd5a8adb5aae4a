krpc_add_library(krpc_pipes_stubs PROTOS lite.proto pipes.proto OPTIONS mocks)
krpc_own_target(krpc_pipes_stubs)

krpc_add_runtime_gtest(krpc_stream_test
  around_test.cc
  compression_test.cc
  ending_test.cc
  flow_test.cc
  messages_test.cc
  mock_test.cc
  seeded_test.cc
  wire_test.cc)
target_include_directories(krpc_stream_test PRIVATE . "${PROJECT_SOURCE_DIR}/runtime/src")
target_link_libraries(krpc_stream_test PRIVATE krpc::compression krpc_pipes_stubs)
krpc_also_test_encrypted(krpc_stream_test)
