# Finds a JDK: KRPC_JAVA_HOME, or else $JAVA_HOME, or else that of the javac on PATH. The target krpc::jdk has its JNI
# headers and no library, because libjvm is loaded at run time.

include(FindPackageHandleStandardArgs)

block()
  find_program(krpc_javac javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin NO_CACHE)
  if(krpc_javac AND NOT KRPC_JAVA_HOME)
    file(REAL_PATH "${krpc_javac}" home)
    cmake_path(GET home PARENT_PATH home)
    cmake_path(GET home PARENT_PATH home)
    set(KRPC_JAVA_HOME "${home}" CACHE PATH "The JDK to build with" FORCE)
  endif()
endblock()
find_path(KRPC_JNI_INCLUDE_DIR jni.h PATHS "${KRPC_JAVA_HOME}/include" NO_DEFAULT_PATH NO_CACHE)

find_package_handle_standard_args(krpc_jdk REQUIRED_VARS KRPC_JAVA_HOME KRPC_JNI_INCLUDE_DIR)
if(krpc_jdk_FOUND AND NOT TARGET krpc::jdk)
  add_library(krpc::jdk INTERFACE IMPORTED)
  set_target_properties(krpc::jdk PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${KRPC_JNI_INCLUDE_DIR};${KRPC_JNI_INCLUDE_DIR}/linux")
endif()
