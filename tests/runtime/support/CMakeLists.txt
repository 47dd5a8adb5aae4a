krpc_add_library(krpc_test_stubs PROTOS test_service.proto OPTIONS mocks)
krpc_own_target(krpc_test_stubs)

# It has the main() of the programs that link it.
add_library(krpc_test_support STATIC
  checks.cc events.cc fixture.cc main.cc raw_frame.cc raw_peer.cc raw_tls.cc scripted_service.cc sockets.cc)
krpc_own_target(krpc_test_support)
target_include_directories(krpc_test_support PUBLIC ..)
target_link_libraries(krpc_test_support PUBLIC krpc_test_stubs krpc::testing GTest::gmock glog::glog PRIVATE OpenSSL::SSL)
target_precompile_headers(krpc_test_support REUSE_FROM krpc_gtest_pch)
set_target_properties(krpc_test_support PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
