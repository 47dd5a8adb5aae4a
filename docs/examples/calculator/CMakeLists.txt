cmake_minimum_required(VERSION 3.25)
project(calculator CXX)

find_package(krpc 0.1 REQUIRED)

krpc_add_library(calculator_rpc PROTOS calculator.proto)

add_executable(calculator calculator.cc)
target_link_libraries(calculator PRIVATE calculator_rpc)
