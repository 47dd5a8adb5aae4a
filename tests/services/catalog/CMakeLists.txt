# None of these runs under ThreadSanitizer, which cannot follow a JVM.

set(java "${KRPC_JAVA_HOME}/bin/java")
add_test(NAME krpc_fe_test COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/junit.sh" "${java}" "${KRPC_FE_BUILD_DIR}")

set(test_classes "${KRPC_FE_BUILD_DIR}/target/test-classes")
set(support "${PROJECT_SOURCE_DIR}/tests/runtime/support")
krpc_add_gtest(krpc_catalog_test
  SOURCES "${support}/checks.cc" "${support}/events.cc" change_log_test.cc faults_test.cc statements_test.cc support.cc
  LIBRARIES krpc::catalog krpc::testing glog::glog)
target_include_directories(krpc_catalog_test PRIVATE "${support}/.." "${PROJECT_SOURCE_DIR}/services/catalog/src")
file(CONFIGURE OUTPUT paths.gen.h CONTENT [[
#pragma once
#define KRPC_JAVA_HOME "${KRPC_JAVA_HOME}"
#define KRPC_FE_TEST_CLASSES "${test_classes}"
#define KRPC_FESUPPORT_DIR "${PROJECT_BINARY_DIR}/lib/krpc"
]])
target_include_directories(krpc_catalog_test PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
# From bin/ it finds libhdfs and the jars as an installed program does.
set_target_properties(krpc_catalog_test PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(krpc_catalog_test krpc_fesupport krpc_libhdfs)

# A plain JVM can load an instrumented libfesupport.so only if the sanitizer's runtime comes first.
set(preload "")
if(KRPC_SANITIZE MATCHES address)
  foreach(library IN ITEMS ${KRPC_ASAN_NAME} libstdc++.so)
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=${library}
                    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND preload "${path}")
  endforeach()
endif()
add_test(NAME krpc_catalog_installed_test
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/installed_test.py" "${CMAKE_COMMAND}"
          "${PROJECT_BINARY_DIR}" $<TARGET_FILE:krpc_example_catalog> "${KRPC_JAVA_HOME}" "${test_classes}" ${preload})
set_tests_properties(krpc_fe_test krpc_catalog_installed_test PROPERTIES TIMEOUT 600)
set_tests_properties(krpc_fe_test PROPERTIES LABELS outside)
