find_package(GTest CONFIG REQUIRED)
krpc_add_library(calculator_rpc PROTOS ../calculator/calculator.proto OPTIONS mocks)
add_executable(calculator_test calculator_test.cc)
target_link_libraries(calculator_test PRIVATE calculator_rpc GTest::gmock_main)

krpc_own_target(calculator_test)
add_test(NAME krpc_example_mocks COMMAND calculator_test)
