file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS src/*.cc)
add_library(krpc_runtime ${runtime_sources})
add_library(krpc::runtime ALIAS krpc_runtime)
krpc_own_target(krpc_runtime)
_krpc_target_messages(krpc_runtime PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/proto" krpc/wire.proto)
target_include_directories(krpc_runtime PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" PRIVATE src)
target_link_libraries(krpc_runtime PUBLIC ${KRPC_PUBLIC_LIBRARIES} PRIVATE ${KRPC_PRIVATE_LIBRARIES})
set_target_properties(krpc_runtime PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  POSITION_INDEPENDENT_CODE ON)

add_subdirectory(kudu_compat)
if(KRPC_BUILD_TOOLS AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/cli/CMakeLists.txt")
  add_subdirectory(cli)
endif()
