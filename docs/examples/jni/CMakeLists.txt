cmake_minimum_required(VERSION 3.25)
project(greeter CXX)
if(NOT TARGET krpc::jni)
  find_package(krpc REQUIRED COMPONENTS jni)
endif()

set(JAVA_HOME "${KRPC_JAVA_HOME}")
find_package(Java 17 REQUIRED COMPONENTS Development)
include(UseJava)
find_jar(KRPC_PROTOBUF_JAR NAMES protobuf protobuf-java)
if(NOT KRPC_PROTOBUF_JAR)
  message(FATAL_ERROR "The example of krpc::jni needs protobuf's jar (on Debian: libprotobuf-java).")
endif()
get_property(protoc GLOBAL PROPERTY KRPC_PROTOC)

set(messages GreeterProto.java)
foreach(name IN ITEMS GreeterConfig Text UserId)
  list(APPEND messages ${name}.java ${name}OrBuilder.java)
endforeach()
list(TRANSFORM messages PREPEND "${CMAKE_CURRENT_BINARY_DIR}/example/")
add_custom_command(OUTPUT ${messages}
  COMMAND "${protoc}" --java_out=. "-I${CMAKE_CURRENT_SOURCE_DIR}" greeter.proto
  DEPENDS greeter.proto VERBATIM)
add_jar(krpc_example_greeter SOURCES Greeter.java ${messages} INCLUDE_JARS "${KRPC_PROTOBUF_JAR}")

krpc_add_library(krpc_example_greeter_messages PROTOS greeter.proto)
add_executable(krpc_example_jni host.cc)
target_link_libraries(krpc_example_jni PRIVATE krpc::jni krpc_example_greeter_messages)
add_dependencies(krpc_example_jni krpc_example_greeter)
