add_executable(krpc_example_admission admission.cc)
krpc_own_target(krpc_example_admission)
target_link_libraries(krpc_example_admission PRIVATE krpc::admission)
if(KRPC_BUILD_TESTS)
  add_test(NAME krpc_example_admission COMMAND krpc_example_admission "${CMAKE_CURRENT_SOURCE_DIR}/pools.txtpb")
  set_tests_properties(krpc_example_admission PROPERTIES
    TIMEOUT 120 PASS_REGULAR_EXPRESSION "within 2147483648 bytes.interactive: 1 admitted")
endif()

if(TARGET krpc::control)
  krpc_add_example(krpc_example_cluster_node cluster_node.cc)
  target_link_libraries(krpc_example_cluster_node PRIVATE krpc::admission krpc::control)
endif()
