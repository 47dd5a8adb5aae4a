find_package(Protobuf REQUIRED)
protobuf_generate_cpp(sources headers ping.proto)
add_library(ping_messages ${sources} ${headers})
target_include_directories(ping_messages PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(ping_messages PUBLIC protobuf::libprotobuf)

krpc_add_library(ping_stubs PROTOS ping.proto DEPS ping_messages STUBS_ONLY)

add_executable(ping_main ping.cc)
target_link_libraries(ping_main PRIVATE ping_stubs)
