# One ctest test for each test program. `./dev test` runs each in the stage `asan`, unless a label says otherwise:
#
#   runtime    It also runs in the stage `tsan`
#   optimized  It also runs in the stage `optimized`
#   outside    It runs in `optimized` instead, as it spends its time in compilers, Java or DuckDB. With --full, in both
#   full       It is long, and runs only with --full. If it is also `outside`, it runs only in `optimized`

find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
set(KRPC_PYARROW_PYTHON "${Python3_EXECUTABLE}" CACHE FILEPATH "A Python that has tests/bench/requirements.txt")
set(KRPC_DUCKDB_PYTHON "${Python3_EXECUTABLE}" CACHE FILEPATH "A Python that has tests/services/sql/requirements.txt")
set(KRPC_TPCH_DIR "${CMAKE_CURRENT_BINARY_DIR}/tpch" CACHE PATH "Where TPC-H's data, queries and answers are kept")

if(KRPC_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
  add_compile_options(-O0)  # To optimize a test takes longer than to run it.
  include(precompiled_headers.cmake)

  # What the stages `tsan` and `optimized` build.
  add_custom_target(krpc_runtime_tests)
  add_custom_target(krpc_optimized_tests)

  # krpc_add_gtest(NAME SOURCES file... [LIBRARIES target...] [LABELS label...])
  function(krpc_add_gtest name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LABELS")
    add_executable(${name} ${arg_SOURCES})
    krpc_own_target(${name})
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gmock_main)
    target_precompile_headers(${name} REUSE_FROM krpc_gtest_pch)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" TIMEOUT 600)
    if("runtime" IN_LIST arg_LABELS)
      add_dependencies(krpc_runtime_tests ${name})
    endif()
    if("optimized" IN_LIST arg_LABELS)
      add_dependencies(krpc_optimized_tests ${name})
    endif()
  endfunction()

  # Gives `optimized` or `outside` to every test of this folder, without its subfolders, and has that stage build its
  # targets. A folder's own property LABELS would miss the tests that have a working directory.
  function(krpc_label_folder label)
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _krpc_label_folder_now ${label})")
  endfunction()

  function(_krpc_label_folder_now label)
    get_directory_property(tests TESTS)
    set_property(TEST ${tests} APPEND PROPERTY LABELS ${label})
    get_directory_property(targets BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      add_dependencies(krpc_optimized_tests ${target})
    endforeach()
  endfunction()

  add_subdirectory(protoc-gen-krpc)
  add_subdirectory(runtime)
  add_subdirectory(services)
  add_subdirectory(jni)
  add_subdirectory(interop)
  add_subdirectory(faults)
  add_subdirectory(cmake)
  add_subdirectory(compat)

  if(NOT KRPC_SANITIZE)  # Sanitizers would distort the memory.
    add_test(NAME krpc_probe_memory_test COMMAND Python3::Interpreter -B
      "${CMAKE_CURRENT_SOURCE_DIR}/interop/probe_memory_test.py" $<TARGET_FILE:krpc_probe_server>)
    set_tests_properties(krpc_probe_memory_test PROPERTIES LABELS "outside;full")
  endif()

  # What the preset `newest` builds.
  add_custom_target(krpc_toolchain_tests)
  add_dependencies(krpc_toolchain_tests
    foreign_header_test generated_calls_test krpc_command krpc_probe_server krpc_tools_test)

  option(KRPC_BUILD_FUZZERS "Build the libFuzzer targets, which need Clang" OFF)
  if(KRPC_BUILD_FUZZERS)
    add_subdirectory(fuzz)
  endif()
endif()

if(KRPC_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

# A precompiled header hides a missing #include, so without sanitizers the libraries are compiled as users compile them.
if(KRPC_BUILD_TESTS AND KRPC_SANITIZE)
  krpc_precompile_below("${PROJECT_SOURCE_DIR}")
elseif(KRPC_BUILD_TESTS)
  krpc_precompile_below("${CMAKE_CURRENT_SOURCE_DIR}")
endif()
