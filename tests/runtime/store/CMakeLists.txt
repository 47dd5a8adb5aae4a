if(NOT TARGET store)
  return()
endif()

krpc_add_gtest(krpc_store_test SOURCES store_test.cc LIBRARIES store_rpc krpc::testing LABELS runtime)
target_include_directories(krpc_store_test PRIVATE "${PROJECT_SOURCE_DIR}/docs/examples/store")

add_test(NAME krpc_store_tutorial_test
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/tutorial_test.py"
          $<TARGET_FILE:store> $<TARGET_FILE:krpc_command>)
set_tests_properties(krpc_store_tutorial_test PROPERTIES TIMEOUT 600)
