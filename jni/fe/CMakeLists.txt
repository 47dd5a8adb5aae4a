# The target krpc_fe makes the jars. Programs find them as ../lib/krpc/fe, built or installed.

find_program(KRPC_MAVEN mvn DOC "Maven")
if(NOT KRPC_MAVEN)
  message(FATAL_ERROR "KRPC_BUILD_CATALOG needs Maven, which was not found (on Debian: maven).")
endif()
set(KRPC_FE_PROTOC "" CACHE FILEPATH "protoc 3.21 for the jars, if the C++ is built with another protobuf")
set(protoc "${KRPC_FE_PROTOC}")
if(NOT protoc)
  get_property(protoc GLOBAL PROPERTY KRPC_PROTOC)
endif()

set(KRPC_FE_BUILD_DIR "${CMAKE_CURRENT_BINARY_DIR}/maven"
    CACHE PATH "Where to build the jars. Build folders can share one")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/lib/krpc")
file(CREATE_LINK "${KRPC_FE_BUILD_DIR}/jars" "${PROJECT_BINARY_DIR}/lib/krpc/fe" SYMBOLIC)

# The script returns at once if its work is done.
add_custom_target(krpc_fe ALL
  COMMAND "${CMAKE_COMMAND}" -E env "JAVA_HOME=${KRPC_JAVA_HOME}"
          "${CMAKE_COMMAND}" "-DMAVEN=${KRPC_MAVEN}" "-DPROTOC=${protoc}"
          "-DOUTPUT=${KRPC_FE_BUILD_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/build.cmake"
  COMMENT "Providing the jars of the catalog and the front end" VERBATIM)

if(KRPC_INSTALL)
  # Jars of an earlier version would join the class path.
  install(CODE [[file(GLOB old_jars "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/krpc/fe/*.jar")
                 if(old_jars)
                   file(REMOVE ${old_jars})
                 endif()]] COMPONENT krpc_fe)
  install(DIRECTORY "${KRPC_FE_BUILD_DIR}/jars/" DESTINATION lib/krpc/fe COMPONENT krpc_fe)
endif()
