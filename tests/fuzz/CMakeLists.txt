# libFuzzer needs Clang, whichever compiler builds the rest. So these rules call it themselves, on two batches: the
# layers of the runtime that the targets reach, and the targets.
find_program(KRPC_FUZZ_COMPILER NAMES clang++-22 clang++ REQUIRED DOC "A Clang that has libFuzzer")

set(fuzz_sources client_target.cc credentials.cc frames_target.cc main.cc puppet.cc server_target.cc
  stream_target.cc)
list(TRANSFORM fuzz_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")

set(runtime "${PROJECT_SOURCE_DIR}/runtime")
get_target_property(runtime_sources krpc_runtime SOURCES)
list(FILTER runtime_sources INCLUDE REGEX "^src/(base|io|call|security|wire)/")
list(FILTER runtime_sources EXCLUDE REGEX
  "/(gss_|kerberos|redact|request_id|meters|prometheus|[a-z_]*connection|read_turn|frame_sender)")
list(FILTER runtime_sources EXCLUDE REGEX
  "/(handshake|blocking_pool|byte_stream|io_threads|loop_group|coroutines|event\\.|task_group|stream_ends)")
list(APPEND runtime_sources src/security/kerberos_absent.cc)
list(TRANSFORM runtime_sources PREPEND "${runtime}/")

# Never built. It tells clang-tidy how to compile the targets.
add_library(krpc_fuzz_sources OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
krpc_own_target(krpc_fuzz_sources)
_krpc_target_messages(krpc_fuzz_sources PRIVATE "${runtime}/proto" krpc/wire.proto)
target_include_directories(krpc_fuzz_sources PRIVATE "${runtime}/include" "${runtime}/src")
target_link_libraries(krpc_fuzz_sources PRIVATE protobuf::libprotobuf glog::glog OpenSSL::SSL)
set_target_properties(krpc_fuzz_sources PROPERTIES UNITY_BUILD ON)
get_target_property(generated krpc_fuzz_sources KRPC_GENERATED_DIR)

# Compiles the SOURCES as one, into NAME.o.
function(krpc_fuzz_batch name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS")
  list(TRANSFORM arg_SOURCES REPLACE ".+" "#include \"\\0\"\n")
  string(JOIN "" includes ${arg_SOURCES})
  set(batch "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(CONFIGURE OUTPUT "${batch}.cc" CONTENT "${includes}" @ONLY)
  set(folders "$<FILTER:$<TARGET_PROPERTY:krpc_fuzz_sources,INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$>")
  add_custom_command(OUTPUT "${batch}.o"
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} "${KRPC_FUZZ_COMPILER}" -std=c++20 -gline-tables-only -gdwarf-4
            -fno-omit-frame-pointer -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS ${arg_FLAGS}
            "-I$<JOIN:${folders},;-I>" -MD -MF "${batch}.d" -c "${batch}.cc" -o "${batch}.o"
    DEPENDS "${batch}.cc" "${generated}/krpc/wire.pb.h"
    DEPFILE "${batch}.d"
    COMMENT "Compiling the ${name} for libFuzzer"
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# Only the runtime counts as coverage.
krpc_fuzz_batch(runtime SOURCES ${runtime_sources} "${generated}/krpc/wire.pb.cc"
                FLAGS -O1 -fsanitize=address,undefined,fuzzer-no-link)
krpc_fuzz_batch(targets SOURCES ${fuzz_sources} FLAGS -O1 -fsanitize=address)

set(program "${CMAKE_CURRENT_BINARY_DIR}/krpc-fuzz")
add_custom_command(OUTPUT "${program}"
  COMMAND "${KRPC_FUZZ_COMPILER}" -fsanitize=address,undefined,fuzzer runtime.o targets.o -o "${program}"
          $<TARGET_LINKER_FILE:protobuf::libprotobuf> $<TARGET_LINKER_FILE:glog::glog>
          $<TARGET_LINKER_FILE:OpenSSL::SSL> $<TARGET_LINKER_FILE:OpenSSL::Crypto> $<TARGET_PROPERTY:krpc::libev,INTERFACE_LINK_LIBRARIES>
  DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/runtime.o" "${CMAKE_CURRENT_BINARY_DIR}/targets.o"
  VERBATIM)
add_custom_target(krpc_fuzz ALL DEPENDS "${program}")

# The short run starts from the seeds alone. The long one adds to a corpus that stays in the build folder.
function(krpc_add_fuzz_tests target short_runs)
  set(run bash "${CMAKE_CURRENT_SOURCE_DIR}/run.sh" "${program}" ${target})
  add_test(NAME fuzz_${target}_test COMMAND ${run} - -seed=1 -runs=${short_runs})
  add_test(NAME fuzz_${target}_long_test COMMAND ${run} corpus/${target} -max_total_time=600)
  set_tests_properties(fuzz_${target}_long_test PROPERTIES LABELS full TIMEOUT 900)
endfunction()

krpc_add_fuzz_tests(frames 50000)
krpc_add_fuzz_tests(stream 6000)
krpc_add_fuzz_tests(server 6000)
krpc_add_fuzz_tests(client 6000)

# These run the libraries as this build has them, so they need it to be Clang's, with ASan. Its runtime takes the counts
# of coverage in other programs.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND KRPC_SANITIZE MATCHES "address")
  target_compile_options(krpc_http PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  add_executable(krpc_fuzz_http http_target.cc main.cc)
  krpc_own_target(krpc_fuzz_http)
  target_compile_definitions(krpc_fuzz_http PRIVATE KRPC_FUZZ_HTTP)
  target_link_libraries(krpc_fuzz_http PRIVATE krpc::http krpc::reflection krpc_probe_service glog::glog)
  # libFuzzer puts libstdc++ ahead of a shared ASan, which must come first.
  target_link_options(krpc_fuzz_http PRIVATE -fsanitize=fuzzer -static-libsan)
  set_target_properties(krpc_fuzz_http PROPERTIES OUTPUT_NAME krpc-fuzz-http UNITY_BUILD ON)
  add_dependencies(krpc_fuzz krpc_fuzz_http)

  set(program $<TARGET_FILE:krpc_fuzz_http>)
  krpc_add_fuzz_tests(http_server 600)
  krpc_add_fuzz_tests(http_client 1000)

  if(TARGET krpc::exchange)
    target_compile_options(krpc_exchange PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
    add_executable(krpc_fuzz_exchange batch_target.cc main.cc ../services/exchange/arrays.cc)
    krpc_own_target(krpc_fuzz_exchange)
    target_compile_definitions(krpc_fuzz_exchange PRIVATE KRPC_FUZZ_EXCHANGE)
    target_include_directories(krpc_fuzz_exchange PRIVATE ../services "${PROJECT_SOURCE_DIR}/services/exchange/src")
    target_link_libraries(krpc_fuzz_exchange PRIVATE krpc::exchange)
    target_link_options(krpc_fuzz_exchange PRIVATE -fsanitize=fuzzer -static-libsan)
    set_target_properties(krpc_fuzz_exchange PROPERTIES OUTPUT_NAME krpc-fuzz-exchange UNITY_BUILD ON)
    add_dependencies(krpc_fuzz krpc_fuzz_exchange)

    set(program $<TARGET_FILE:krpc_fuzz_exchange>)
    krpc_add_fuzz_tests(batch 5000)
  endif()
endif()
