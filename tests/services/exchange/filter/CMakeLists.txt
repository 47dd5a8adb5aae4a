if(TARGET krpc::exchange AND TARGET krpc::testing)
  krpc_add_service_gtest(krpc_filter_test exchange
    bloom_test.cc
    delivery_test.cc
    kinds_test.cc
    peer_test.cc
    target_test.cc)
endif()
