# One program for each system, which run.py drives. The target krpc_bench builds them all, and
# krpc_bench_calls only those of the workloads of calls, which need no JVM, DuckDB or Python package.

# Beside the tests, clang-tidy parses the programs and nothing builds them. `./dev test --full` runs the preset `bench`.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ${KRPC_BUILD_TESTS})

# The measured programs are compiled as users' are, without the -fPIC that the tests' precompiled headers need.
if(NOT KRPC_BUILD_TESTS)
  get_directory_property(options COMPILE_OPTIONS)
  list(REMOVE_ITEM options -fPIC)
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}")
endif()

find_package(PkgConfig REQUIRED)
find_package(gRPC CONFIG REQUIRED)  # pkg-config takes 15 s over Abseil's modules.
pkg_check_modules(KRPC_BENCH_THRIFT REQUIRED IMPORTED_TARGET thrift)
find_program(KRPC_BENCH_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)
find_program(KRPC_BENCH_THRIFT_COMPILER thrift REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

add_library(krpc_bench_harness STATIC
  harness/callers.cc harness/command_line.cc harness/delay_proxy.cc harness/histogram.cc harness/lane.cc
  harness/measure.cc harness/sockets.cc)
krpc_own_target(krpc_bench_harness)
set_target_properties(krpc_bench_harness PROPERTIES UNITY_BUILD ON)
target_include_directories(krpc_bench_harness PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(krpc_bench_harness PUBLIC Threads::Threads PRIVATE CLI11::CLI11)

add_library(krpc_bench_unpaced MODULE programs/unpaced.cc)
krpc_own_target(krpc_bench_unpaced)
set_target_properties(krpc_bench_unpaced PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_custom_target(krpc_bench)
add_dependencies(krpc_bench krpc_bench_unpaced)

# Builds krpc-bench-NAME from programs/NAME_main.cc and the libraries that follow.
function(krpc_add_bench_program name)
  add_executable(krpc_bench_${name} programs/${name}_main.cc)
  krpc_own_target(krpc_bench_${name})
  target_link_libraries(krpc_bench_${name} PRIVATE ${ARGN} krpc_bench_harness)
  set_target_properties(krpc_bench_${name} PROPERTIES
    OUTPUT_NAME krpc-bench-${name} RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  add_dependencies(krpc_bench krpc_bench_${name})
endfunction()

set(programs "${CMAKE_CURRENT_SOURCE_DIR}/programs")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")

# A library of a peer's generated `files`, which our warnings do not apply to.
function(krpc_add_peer_stubs name files library)
  add_library(${name} STATIC ${files})
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_include_directories(${name} SYSTEM PUBLIC "${generated}")
  target_link_libraries(${name} PUBLIC ${library})
endfunction()

get_property(protoc GLOBAL PROPERTY KRPC_PROTOC)
set(record_files "${generated}/record.pb.h" "${generated}/record.pb.cc")
add_custom_command(OUTPUT ${record_files}
  COMMAND "${protoc}" "-I${programs}" "--cpp_out=${generated}" "${programs}/record.proto"
  DEPENDS "${programs}/record.proto" VERBATIM)
krpc_add_peer_stubs(krpc_bench_record_stubs "${record_files}" protobuf::libprotobuf)
add_library(krpc_bench_record STATIC programs/record.cc)
krpc_own_target(krpc_bench_record)
target_link_libraries(krpc_bench_record PUBLIC krpc_bench_record_stubs krpc_bench_harness)

set(grpc_files grpc_bench.pb.h grpc_bench.pb.cc grpc_bench.grpc.pb.h grpc_bench.grpc.pb.cc)
list(TRANSFORM grpc_files PREPEND "${generated}/")
add_custom_command(OUTPUT ${grpc_files}
  COMMAND "${protoc}" "-I${programs}" "--cpp_out=${generated}" "--grpc_out=${generated}"
          "--plugin=protoc-gen-grpc=${KRPC_BENCH_GRPC_PLUGIN}" "${programs}/grpc_bench.proto"
  DEPENDS "${programs}/grpc_bench.proto" ${record_files} VERBATIM)
krpc_add_peer_stubs(krpc_bench_grpc_stubs "${grpc_files}" "gRPC::grpc++;krpc_bench_record_stubs")

set(thrift_files ThriftBench.h ThriftBench.tcc ThriftBench.cpp thrift_bench_types.h thrift_bench_types.tcc
  thrift_bench_types.cpp)
list(TRANSFORM thrift_files PREPEND "${generated}/")
add_custom_command(OUTPUT ${thrift_files}
  COMMAND "${KRPC_BENCH_THRIFT_COMPILER}" --gen cpp:templates,no_skeleton -out "${generated}"
          "${programs}/thrift_bench.thrift"
  DEPENDS "${programs}/thrift_bench.thrift" VERBATIM)
krpc_add_peer_stubs(krpc_bench_thrift_stubs "${thrift_files}" PkgConfig::KRPC_BENCH_THRIFT)

krpc_add_library(krpc_bench_krpc_stubs PROTOS programs/krpc_bench.proto IMPORT_DIRS programs
  DEPS krpc_bench_record_stubs)

krpc_add_bench_program(krpc krpc_bench_krpc_stubs krpc_bench_record krpc::http)
krpc_add_bench_program(failover krpc_bench_krpc_stubs)
krpc_add_bench_program(overload krpc_bench_krpc_stubs)
krpc_add_bench_program(exchange krpc::exchange krpc::control)
target_sources(krpc_bench_exchange PRIVATE programs/cancels.cc programs/exchange_rows.cc)
krpc_add_bench_program(filter krpc::exchange)
krpc_add_bench_program(admission krpc::admission krpc_bench_krpc_stubs)
target_include_directories(krpc_bench_admission PRIVATE
  "${PROJECT_SOURCE_DIR}/services/admission/src" "${PROJECT_SOURCE_DIR}/services/common/src"
  "${PROJECT_SOURCE_DIR}/runtime/src")
krpc_add_bench_program(tcp krpc_bench_record)
krpc_add_bench_program(grpc krpc_bench_grpc_stubs krpc_bench_record)
# gRPC adds -pthread, with which Clang refuses the tests' precompiled header.
set_target_properties(krpc_bench_grpc krpc_bench_grpc_stubs PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
krpc_add_bench_program(thrift krpc_bench_thrift_stubs krpc_bench_record)

add_custom_target(krpc_bench_calls)
add_dependencies(krpc_bench_calls krpc_bench_unpaced krpc_bench_krpc krpc_bench_tcp krpc_bench_grpc krpc_bench_thrift)

# Writes krpc-bench-NAME, which runs programs/NAME_main.py with `python` and the arguments that follow.
function(krpc_add_bench_script name python)
  set(words "${python}" -B "${programs}/${name}_main.py" ${ARGN})
  list(JOIN words "\" \"" command)
  file(GENERATE OUTPUT krpc-bench-${name} CONTENT "#!/bin/sh\nexec \"${command}\" \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endfunction()

krpc_add_bench_script(mixed python3 "--programs=${CMAKE_CURRENT_BINARY_DIR}")
krpc_add_bench_script(flight "${KRPC_PYARROW_PYTHON}")
krpc_add_bench_script(generate python3 "--protoc=${protoc}" "--plugin=$<TARGET_FILE:krpc::protoc-gen-krpc>")

if(KRPC_BUILD_DAEMONS)
  krpc_add_bench_script(sql "${KRPC_DUCKDB_PYTHON}" "--programs=${PROJECT_BINARY_DIR}/bin" "--cache=${KRPC_TPCH_DIR}")
  add_dependencies(krpc_bench krpc_cluster)
endif()

if(KRPC_BUILD_JNI)
  set(JAVA_HOME "${KRPC_JAVA_HOME}")
  find_package(Java 17 REQUIRED COMPONENTS Development)
  include(UseJava)
  add_jar(krpc_bench_echo SOURCES programs/Echo.java)
  krpc_add_bench_program(jni krpc::jni krpc::jdk glog::glog)
  target_compile_definitions(krpc_bench_jni PRIVATE
    "KRPC_BENCH_ECHO_JAR=\"$<TARGET_PROPERTY:krpc_bench_echo,JAR_FILE>\"")
  add_dependencies(krpc_bench_jni krpc_bench_echo)
endif()

if(KRPC_BUILD_TESTS)
  krpc_add_gtest(krpc_bench_harness_test SOURCES harness_test.cc LIBRARIES krpc_bench_harness)
  add_test(NAME krpc_bench_runner_test COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/runner_test.py")
  set_target_properties(krpc_bench_harness_test PROPERTIES EXCLUDE_FROM_ALL OFF)
else()
  # Every set-up of every system must run and get the right replies. The figures are not judged.
  add_test(NAME krpc_bench_smoke_test
    COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/run.py" --build-dir "${PROJECT_BINARY_DIR}"
            --rounds 1 --seconds 0.5)
  set_tests_properties(krpc_bench_smoke_test PROPERTIES TIMEOUT 1200 ENVIRONMENT KRPC_BENCH_TPCH_SCALE=0.01)
endif()
