krpc_add_runtime_gtest(krpc_tools_test mock_test.cc reflection_test.cc)
target_link_libraries(krpc_tools_test PRIVATE krpc::reflection)

krpc_add_library(krpc_box_stubs PROTOS box.proto crate.proto sticker.proto toy.proto)
set_target_properties(krpc_box_stubs PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXCLUDE_FROM_ALL ON)
add_executable(krpc_box_server box_server.cc)
krpc_own_target(krpc_box_server)
target_link_libraries(krpc_box_server PRIVATE krpc_box_stubs krpc::reflection)
# Whatever builds the command for its test builds this too.
add_dependencies(krpc_command krpc_box_server)

get_property(protoc GLOBAL PROPERTY KRPC_PROTOC)
add_test(NAME krpc_command_test
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/command_test.py"
          $<TARGET_FILE:krpc_command> $<TARGET_FILE:krpc_probe_server> $<TARGET_FILE:krpc_box_server> "${protoc}")
set_tests_properties(krpc_command_test PROPERTIES TIMEOUT 600 ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/interop")
