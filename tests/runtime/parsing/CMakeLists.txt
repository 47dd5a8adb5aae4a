# A program of its own, since it replaces operator new and counts the lines of the log.
krpc_add_library(krpc_parsing_stubs PROTOS lite_shapes.proto shapes.proto words.proto)
krpc_add_runtime_gtest(krpc_parsing_test allocations.cc exception_text_test.cc out_of_memory_test.cc parsed_memory_test.cc utf8_test.cc)
target_link_libraries(krpc_parsing_test PRIVATE krpc::reflection krpc_parsing_stubs)
