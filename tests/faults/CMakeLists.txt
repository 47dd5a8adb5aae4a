krpc_add_runtime_gtest(krpc_faults_test
  connection_storm_test.cc
  descriptor_limit_test.cc
  interrupted_send_test.cc
  malformed_frames_test.cc)
