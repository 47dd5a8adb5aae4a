add_library(krpc_compression compression.cc)
add_library(krpc::compression ALIAS krpc_compression)
krpc_own_target(krpc_compression)
target_include_directories(krpc_compression
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE ../src)
target_link_libraries(krpc_compression PUBLIC krpc::runtime PRIVATE krpc::codecs)
set_target_properties(krpc_compression PROPERTIES CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
