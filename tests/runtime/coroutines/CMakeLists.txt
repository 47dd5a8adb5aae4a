krpc_add_runtime_gtest(krpc_coroutines_test around_call_test.cc resuming_test.cc tools_test.cc)

# GCC 12 would corrupt the heap, so there the braces must not compile.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_test(NAME krpc_braces_in_co_await_test
    COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 "-I${PROJECT_SOURCE_DIR}/runtime/include" -S -o /dev/null
            -x c++ "${CMAKE_CURRENT_SOURCE_DIR}/braces_in_co_await.txt")
  set_tests_properties(krpc_braces_in_co_await_test PROPERTIES
    PASS_REGULAR_EXPRESSION "error: .*before the co_await" LABELS runtime)
endif()
