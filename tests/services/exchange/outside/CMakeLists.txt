# For the tests that need other processes. Two of them need a build without sanitizers, so `./dev test --full` runs
# those on these targets of the bench preset.
add_executable(krpc_exchange_peer peer.cc)
add_library(krpc_exchange_relay MODULE relay.cc)
foreach(target IN ITEMS krpc_exchange_peer krpc_exchange_relay)
  krpc_own_target(${target})
  target_link_libraries(${target} PRIVATE krpc::exchange)
endforeach()

if(KRPC_BUILD_TESTS)
  add_test(NAME krpc_exchange_process_test
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/process_test.py" $<TARGET_FILE:krpc_exchange_peer>
      DeathTest)
  set_tests_properties(krpc_exchange_process_test PROPERTIES TIMEOUT 600)
endif()
