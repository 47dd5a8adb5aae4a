# krpc_add_service_gtest(NAME LIBRARY SOURCES...) makes one program, which may include the library's private headers.
function(krpc_add_service_gtest name library)
  krpc_add_runtime_gtest(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE krpc::${library})
  target_include_directories(${name} PRIVATE
    "${PROJECT_SOURCE_DIR}/tests/services"
    "${PROJECT_SOURCE_DIR}/services/${library}/src"
    "${PROJECT_SOURCE_DIR}/services/common/src"
    "${PROJECT_SOURCE_DIR}/runtime/src")
endfunction()

add_subdirectory(common)
add_subdirectory(exchange)
add_subdirectory(control)
add_subdirectory(admission)
add_subdirectory(simulation)
if(KRPC_BUILD_CATALOG)
  add_subdirectory(catalog)
endif()
if(KRPC_BUILD_DAEMONS)
  add_subdirectory(daemon)
  add_subdirectory(exec)
  add_subdirectory(sql)
endif()
