krpc_add_service_gtest(krpc_admission_test admission
  callbacks_test.cc controller_test.cc network_test.cc pools_test.cc scheduling_test.cc)
set_property(TEST krpc_admission_test APPEND PROPERTY ENVIRONMENT "GTEST_FILTER=-Full/*")

add_test(NAME krpc_admission_full_test COMMAND krpc_admission_test "--gtest_filter=Full/*")
set_tests_properties(krpc_admission_full_test PROPERTIES LABELS full TIMEOUT 600)
