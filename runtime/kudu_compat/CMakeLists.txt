# Three targets, so that a user can bring their own copy of either .proto file and keep the rest.

set(proto_dir "${CMAKE_CURRENT_SOURCE_DIR}/proto")
set_property(GLOBAL PROPERTY KRPC_BUNDLED_PROTO_DIR "${proto_dir}")

add_library(krpc_kudu_headers INTERFACE)
add_library(krpc::kudu_headers ALIAS krpc_kudu_headers)
target_include_directories(krpc_kudu_headers INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(krpc_kudu_headers INTERFACE krpc::runtime)

function(krpc_add_kudu_messages name proto)
  add_library(krpc_${name})
  add_library(krpc::${name} ALIAS krpc_${name})
  krpc_own_target(krpc_${name})
  _krpc_target_messages(krpc_${name} PUBLIC "${proto_dir}" ${proto})
  krpc_register_schemas_once(krpc_${name})
  target_link_libraries(krpc_${name} PUBLIC protobuf::libprotobuf)
  set_target_properties(krpc_${name} PROPERTIES CXX_VISIBILITY_PRESET default POSITION_INDEPENDENT_CODE ON)
  if(NOT KRPC_INSTALL)
    set_target_properties(krpc_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

krpc_add_kudu_messages(kudu_compat kudu/rpc/rpc_header.proto)
target_link_libraries(krpc_kudu_compat PUBLIC krpc::kudu_headers)
krpc_add_kudu_messages(kudu_pb_util kudu/util/pb_util.proto)
