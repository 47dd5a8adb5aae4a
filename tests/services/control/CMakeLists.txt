if(TARGET krpc::control AND TARGET krpc::testing)
  krpc_add_service_gtest(krpc_control_test control
    backlog_test.cc
    cluster.cc
    drain_test.cc
    lease_test.cc
    protocol_test.cc
    query_test.cc
    report_test.cc)
  target_link_libraries(krpc_control_test PRIVATE krpc::testing)
endif()
