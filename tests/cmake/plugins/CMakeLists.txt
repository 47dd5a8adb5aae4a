# Two plugins, each with its own schema and its own copy of KRPC's libraries, and a program that loads them.
cmake_minimum_required(VERSION 3.25)
project(plugins CXX)
if(NOT TARGET krpc::runtime)
  find_package(krpc REQUIRED)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD ON)  # To save the test time.

add_library(plugin_code OBJECT plugin.cc)
target_link_libraries(plugin_code PUBLIC krpc::reflection krpc::kudu_compat krpc::kudu_pb_util)

foreach(name IN ITEMS red blue)
  krpc_add_library(${name}_rpc PROTOS ${name}.proto)
  add_library(${name}_plugin MODULE)
  target_link_libraries(${name}_plugin PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${name}_rpc>" plugin_code)
endforeach()

add_executable(plugin_host host.cc)
target_link_libraries(plugin_host PRIVATE ${CMAKE_DL_LIBS})
