KRPC_GENERATE(STREAM_SRCS STREAM_HDRS STREAM_TGTS
  SOURCE_ROOT "${CMAKE_CURRENT_SOURCE_DIR}"
  BINARY_ROOT "${CMAKE_CURRENT_BINARY_DIR}"
  PROTO_FILES stream.proto kudu/rpc/rpc_header.proto)
add_library(stream_proto ${STREAM_SRCS})
add_dependencies(stream_proto ${STREAM_TGTS})
target_link_libraries(stream_proto krpc::runtime)

add_executable(foreign_main foreign.cc)
target_link_libraries(foreign_main stream_proto)
