# How KRPC compiles its own code. Nothing here reaches a project that uses KRPC.

include(GNUInstallDirs)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()

# Set for the whole tree, so that generated code is instrumented too. Tests that run a compiler pass the same flags.
set(KRPC_SANITIZE_FLAGS "")
if(KRPC_SANITIZE)
  set(KRPC_SANITIZE_FLAGS -fsanitize=${KRPC_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options(${KRPC_SANITIZE_FLAGS})
  add_link_options(${KRPC_SANITIZE_FLAGS})
endif()
if(KRPC_SANITIZE MATCHES thread)
  # With this macro, protobuf 3.21 gives map fields a member that its library, built without TSan, does not have.
  add_compile_options(-U__SANITIZE_THREAD__)
endif()

# The sanitizer's runtime is a shared library, as GCC's always is. A plain JVM can then preload it, and a test can replace
# operator new.
set(KRPC_ASAN_NAME libasan.so)
if(KRPC_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(KRPC_ASAN_NAME libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=${KRPC_ASAN_NAME} OUTPUT_VARIABLE asan_library)
  cmake_path(GET asan_library PARENT_PATH sanitizers_folder)
  add_link_options(-shared-libsan "LINKER:-rpath,${sanitizers_folder}")
endif()

# The tests' precompiled headers fit only targets with these settings. ccache can reuse them if they hold no time.
# The benchmarks take them too, so that ccache can give them the libraries that were built for the tests.
if(KRPC_BUILD_TESTS OR KRPC_BUILD_BENCHMARKS)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  add_compile_options(-fPIC "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()

# Gives `target` the language standard and, privately, the warnings.
function(krpc_own_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough
    -Wno-missing-field-initializers  # Options are structs with defaults, set by designated initializers.
    $<$<CXX_COMPILER_ID:Clang>:-Wno-nullability-extension>  # Recent releases of protoc write _Nonnull.
    $<$<AND:$<CXX_COMPILER_ID:GNU>,$<NOT:$<CONFIG:Debug>>>:-Wno-restrict>  # GCC 12 misfires on "a" + string.
    $<$<BOOL:${KRPC_WERROR}>:-Werror>)
endfunction()
