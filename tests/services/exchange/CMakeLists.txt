if(TARGET krpc::exchange AND TARGET krpc::testing)
  krpc_add_service_gtest(krpc_exchange_test exchange
    agreement_test.cc
    arrays.cc
    batch_test.cc
    cluster.cc
    codec_test.cc
    credit_ledger_test.cc
    rows.cc
    sending_test.cc
    ending_test.cc
    faults_test.cc
    merging_test.cc
    peer_test.cc
    protocol_test.cc
    shuffle_test.cc
    threadless_test.cc
    types_test.cc
    waiting_test.cc)
  set_target_properties(krpc_exchange_test PROPERTIES UNITY_BUILD_BATCH_SIZE 9)
  add_test(NAME krpc_exchange_long_test
    COMMAND krpc_exchange_test --gtest_also_run_disabled_tests --gtest_filter=DISABLED_*)
  set_tests_properties(krpc_exchange_long_test PROPERTIES LABELS full TIMEOUT 600)
endif()

add_subdirectory(filter)
add_subdirectory(outside)
