cmake_minimum_required(VERSION 3.25)
project(store CXX)

if(NOT TARGET krpc::runtime)
  find_package(krpc REQUIRED)
endif()

krpc_add_library(store_rpc PROTOS store.proto)
add_executable(store main.cc)
target_link_libraries(store PRIVATE store_rpc krpc::reflection)
