# The batch tests reach into the library, and the stream tests go through sockets.
if(TARGET krpc::exchange AND TARGET krpc::testing)
  krpc_add_service_gtest(krpc_exchange_test exchange
    batch_test.cc
    cluster.cc
    codec_test.cc
    credit_ledger_test.cc
    rows.cc
    sending_test.cc)
  set_target_properties(krpc_exchange_test PROPERTIES UNITY_BUILD_BATCH_SIZE 6)
endif()

add_subdirectory(filter)
