krpc_add_example(krpc_example_filters filters.cc)
target_link_libraries(krpc_example_filters PRIVATE krpc::exchange)
