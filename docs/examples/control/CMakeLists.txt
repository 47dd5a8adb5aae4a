krpc_add_example(krpc_example_control control.cc)
target_link_libraries(krpc_example_control PRIVATE krpc::control)
