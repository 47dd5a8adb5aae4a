# For the tests that need other processes.
add_executable(krpc_exchange_peer peer.cc)
add_library(krpc_exchange_relay MODULE relay.cc)
foreach(target IN ITEMS krpc_exchange_peer krpc_exchange_relay)
  krpc_own_target(${target})
  target_link_libraries(${target} PRIVATE krpc::exchange)
endforeach()

set(process_test Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/process_test.py" $<TARGET_FILE:krpc_exchange_peer>)
add_test(NAME krpc_exchange_process_test COMMAND ${process_test} DeathTest)
set_tests_properties(krpc_exchange_process_test PROPERTIES TIMEOUT 600)

# Sanitizers would distort the memory, and Python cannot load a library that has them.
if(NOT KRPC_SANITIZE)
  add_test(NAME krpc_exchange_memory_test COMMAND ${process_test} MemoryTest)
  add_test(NAME krpc_exchange_pyarrow_test
    COMMAND "${KRPC_PYARROW_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/pyarrow_test.py" $<TARGET_FILE:krpc_exchange_relay>)
  set_tests_properties(krpc_exchange_memory_test krpc_exchange_pyarrow_test PROPERTIES LABELS "outside;full")
  add_dependencies(krpc_optimized_tests krpc_exchange_peer krpc_exchange_relay)
endif()
