krpc_add_runtime_gtest(krpc_tools_test mock_test.cc reflection_test.cc)
target_link_libraries(krpc_tools_test PRIVATE krpc::reflection)

add_test(NAME krpc_command_test COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/command_test.py"
                                        $<TARGET_FILE:krpc_command> $<TARGET_FILE:krpc_probe_server>)
set_tests_properties(krpc_command_test PROPERTIES TIMEOUT 600 ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/interop")
