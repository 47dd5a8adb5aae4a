krpc_add_example(krpc_example_shuffle shuffle.cc)
target_link_libraries(krpc_example_shuffle PRIVATE krpc::exchange)
