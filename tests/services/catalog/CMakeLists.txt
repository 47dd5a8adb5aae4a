# None of these runs under ThreadSanitizer, which cannot follow a JVM.

set(java "${KRPC_JAVA_HOME}/bin/java")
add_test(NAME krpc_fe_test COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/junit.sh" "${java}" "${KRPC_FE_BUILD_DIR}")
