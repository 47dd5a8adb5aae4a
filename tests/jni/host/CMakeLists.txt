set(JAVA_HOME "${KRPC_JAVA_HOME}")
find_package(Java 17 REQUIRED COMPONENTS Development)
include(UseJava)
set(CMAKE_JAVA_COMPILE_FLAGS -encoding UTF-8 -Xlint:all,-path -Werror)
file(GLOB java_sources CONFIGURE_DEPENDS java/krpc/test/*.java)
set(natives "")
foreach(number RANGE 128)
  string(APPEND natives "  static native byte[] n${number}(byte[] request);\n")
endforeach()
file(CONFIGURE OUTPUT ManyNatives.java CONTENT "package krpc.test;\nfinal class ManyNatives {\n${natives}}\n")
list(APPEND java_sources "${CMAKE_CURRENT_BINARY_DIR}/ManyNatives.java")
add_jar(krpc_jni_test_jar SOURCES ${java_sources} INCLUDE_JARS "${KRPC_PROTOBUF_JAR}"
        OUTPUT_DIR "${CMAKE_CURRENT_BINARY_DIR}/jars")

add_library(krpc_jni_test_plugin MODULE plugin.cc)
krpc_own_target(krpc_jni_test_plugin)
target_link_libraries(krpc_jni_test_plugin PRIVATE krpc::jni krpc::jdk)

# It has a main of its own, and no label `runtime`: a JVM does not run under ThreadSanitizer.
krpc_add_gtest(krpc_jni_test
  SOURCES ../../runtime/support/checks.cc call_test.cc libhdfs_test.cc main.cc native_test.cc process_test.cc
          refusal_test.cc start_test.cc support.cc
  LIBRARIES krpc::jni krpc::jdk glog::glog ${CMAKE_DL_LIBS})
target_include_directories(krpc_jni_test PRIVATE ../../runtime)
file(CONFIGURE OUTPUT paths.gen.h CONTENT [[
#pragma once
constexpr const char* kJavaHome = "${KRPC_JAVA_HOME}";
constexpr const char* kHadoopHome = "${KRPC_HADOOP_HOME}";
constexpr const char* kProtobufJar = "${KRPC_PROTOBUF_JAR}";
constexpr const char* kTestFolder = "${CMAKE_CURRENT_BINARY_DIR}";
]])
target_include_directories(krpc_jni_test PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
# From bin/ it finds libhdfs as an installed program does.
set_target_properties(krpc_jni_test PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(krpc_jni_test krpc_jni_test_jar krpc_jni_test_plugin krpc_libhdfs)

add_test(NAME krpc_jni_million_failures_test COMMAND krpc_jni_test --gtest_filter=LeakTest.*)
set_tests_properties(krpc_jni_million_failures_test PROPERTIES
  ENVIRONMENT KRPC_FAILING_CALLS=1000000 LABELS full TIMEOUT 900)

get_target_property(greeter_jar krpc_example_greeter JAR_FILE)
add_test(NAME krpc_jni_install_test
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/install_test.py" "${CMAKE_COMMAND}"
          "${PROJECT_BINARY_DIR}/jni/host" "${KRPC_JAVA_HOME}" $<TARGET_FILE:krpc_example_jni> "${greeter_jar}"
          "${KRPC_PROTOBUF_JAR}")
set_tests_properties(krpc_jni_install_test PROPERTIES TIMEOUT 300)
