if(NOT KRPC_BUILD_TOOLS)
  message(STATUS "KRPC_BUILD_TOOLS is off, so there is no probe server to check against Kudu's recordings")
  return()
endif()

krpc_label_folder(optimized)
krpc_add_gtest(krpc_recorded_server_test
  SOURCES recorded_server_test.cc
  LIBRARIES krpc_test_support krpc_probe_stubs
  LABELS runtime)
set_source_files_properties(recorded_server_test.cc PROPERTIES
  COMPILE_DEFINITIONS "KRPC_CAPTURES=\"${CMAKE_CURRENT_SOURCE_DIR}/captures\"")

add_test(NAME krpc_probe_server_test
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/probe_server_test.py" $<TARGET_FILE:krpc_probe_server>)
set_tests_properties(krpc_probe_server_test PROPERTIES LABELS runtime TIMEOUT 600)
add_dependencies(krpc_runtime_tests krpc_probe_server)
