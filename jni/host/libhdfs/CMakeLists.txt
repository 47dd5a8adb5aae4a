# The target krpc_libhdfs makes KRPC_HADOOP_HOME. Programs find it as ../lib/krpc/hadoop, built or installed.

set(beside_programs "${PROJECT_BINARY_DIR}/lib/krpc/hadoop")
set(KRPC_HADOOP_HOME "${beside_programs}" CACHE PATH "Where to build libhdfs. Build folders can share one")
if(NOT KRPC_HADOOP_HOME STREQUAL beside_programs)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/lib/krpc")
  file(CREATE_LINK "${KRPC_HADOOP_HOME}" "${beside_programs}" SYMBOLIC)
endif()

# The script returns at once if its work is done.
add_custom_target(krpc_libhdfs ALL
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/build.sh" "${KRPC_HADOOP_HOME}" "${KRPC_JAVA_HOME}"
  COMMENT "Providing libhdfs" VERBATIM)

if(KRPC_INSTALL)
  install(DIRECTORY "${KRPC_HADOOP_HOME}/lib" "${KRPC_HADOOP_HOME}/share" DESTINATION lib/krpc/hadoop)
endif()
