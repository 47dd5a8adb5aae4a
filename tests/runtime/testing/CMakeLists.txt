krpc_add_runtime_gtest(krpc_testing_test
  call_faults_test.cc
  link_faults_test.cc
  manual_clock_test.cc
  network_fixture.cc
  nodes_test.cc
  relayed_bytes_test.cc)
