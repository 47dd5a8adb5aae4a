add_library(krpc_fesupport MODULE on_load.cc)
krpc_own_target(krpc_fesupport)
target_link_libraries(krpc_fesupport PRIVATE krpc::catalog krpc::jdk)
# It starts threads, so it is never unloaded.
target_link_options(krpc_fesupport PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete")

file(RELATIVE_PATH to_libraries "${CMAKE_INSTALL_PREFIX}/lib/krpc" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(krpc_fesupport PROPERTIES
  OUTPUT_NAME fesupport
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/krpc"
  INSTALL_RPATH "$ORIGIN/${to_libraries}")

if(KRPC_INSTALL)
  install(TARGETS krpc_fesupport LIBRARY DESTINATION lib/krpc COMPONENT krpc_fe)
endif()
