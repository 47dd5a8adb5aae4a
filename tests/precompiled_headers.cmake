# Most of the cost of a small file is in the headers of the standard library, protobuf and GoogleTest. So a build with
# the tests compiles them once.

set(headers
  <algorithm> <atomic> <chrono> <condition_variable> <coroutine> <deque> <filesystem> <functional> <future> <map>
  <memory> <mutex> <optional> <random> <span> <sstream> <stop_token> <thread> <unordered_map> <variant>
  <google/protobuf/extension_set.h> <google/protobuf/generated_message_reflection.h> <google/protobuf/message.h>
  <google/protobuf/wire_format.h>)
file(CONFIGURE OUTPUT empty.cc CONTENT "")
foreach(target IN ITEMS krpc_pch krpc_gtest_pch)
  add_library(${target} OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/empty.cc")
  krpc_own_target(${target})
  target_link_libraries(${target} PRIVATE protobuf::libprotobuf)
  target_precompile_headers(${target} PRIVATE ${headers})
endforeach()
target_link_libraries(krpc_gtest_pch PRIVATE GTest::gmock)
target_precompile_headers(krpc_gtest_pch PRIVATE <gmock/gmock.h> <gtest/gtest.h>)

# Gives krpc_pch to each target in or below `folder` that has no precompiled header yet.
function(krpc_precompile_below folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(own ${target} PRECOMPILE_HEADERS)
    get_target_property(reused ${target} PRECOMPILE_HEADERS_REUSE_FROM)
    get_target_property(refused ${target} DISABLE_PRECOMPILE_HEADERS)
    if(NOT type MATCHES "UTILITY|INTERFACE" AND NOT own AND NOT reused AND NOT refused)
      target_precompile_headers(${target} REUSE_FROM krpc_pch)
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(below IN LISTS folders)
    krpc_precompile_below("${below}")
  endforeach()
endfunction()
