krpc_add_library(krpc_compat_0_1_store PROTOS store.proto OPTIONS mocks)
KRPC_GENERATE(sources headers generators
  SOURCE_ROOT "${CMAKE_CURRENT_SOURCE_DIR}" BINARY_ROOT "${CMAKE_CURRENT_BINARY_DIR}/generated"
  EXTRA_PROTO_PATHS "${CMAKE_CURRENT_SOURCE_DIR}" PROTO_FILES "${CMAKE_CURRENT_SOURCE_DIR}/kudu_compat.proto")
add_library(krpc_compat_0_1_counter STATIC ${sources} ${headers})
add_dependencies(krpc_compat_0_1_counter ${generators})
target_link_libraries(krpc_compat_0_1_counter PUBLIC krpc::kudu_compat krpc::kudu_pb_util)
target_include_directories(krpc_compat_0_1_counter SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/generated")

set(JAVA_HOME "${KRPC_JAVA_HOME}")
find_package(Java 17 REQUIRED COMPONENTS Development)
include(UseJava)
add_jar(krpc_compat_0_1_jar SOURCES jni/Compat.java)
get_target_property(jar krpc_compat_0_1_jar JAR_FILE)

krpc_add_gtest(krpc_compat_0_1
  SOURCES admission.cc control.cc exchange.cc java.cc kudu_compat.cc monitoring.cc runtime.cc testing.cc
  LIBRARIES krpc_compat_0_1_counter krpc_compat_0_1_store krpc::admission krpc::catalog krpc::control krpc::daemon
            krpc::exchange krpc::jni krpc::jwt krpc::reflection krpc::status_http krpc::testing
  LABELS optimized)
add_dependencies(krpc_compat_0_1 krpc_compat_0_1_jar)
# From bin/ it finds the catalog's jars as an installed program does.
set_target_properties(krpc_compat_0_1 PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set_tests_properties(krpc_compat_0_1 PROPERTIES WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  ENVIRONMENT "COMPAT_JAR=${jar};JAVA_HOME=${KRPC_JAVA_HOME};ASAN_OPTIONS=detect_leaks=0")

add_test(NAME krpc_compat_0_1_state COMMAND Python3::Interpreter -B -m unittest state_test
         WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set(environment "KRPC_BUILD_DIR=${PROJECT_BINARY_DIR}" "JAVA_HOME=${KRPC_JAVA_HOME}"
                "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/services/daemon")
set_tests_properties(krpc_compat_0_1_state PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
