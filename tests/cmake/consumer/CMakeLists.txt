# An outside project that uses every form of generation. Its old policies must not change how KRPC's functions work.
cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
enable_testing()

if(KRPC_URL)
  include(FetchContent)
  FetchContent_Declare(krpc GIT_REPOSITORY "${KRPC_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(krpc)

  # Only to save the test time: headers are parsed once, and the shared and static builds have the same objects.
  target_precompile_headers(krpc_protoc_gen_krpc PRIVATE <google/protobuf/descriptor.pb.h>)
  set_target_properties(krpc_runtime PROPERTIES DEFINE_SYMBOL "")
elseif(NOT TARGET krpc::runtime)
  find_package(krpc REQUIRED)
endif()

add_subdirectory(money)

# till.proto reaches kudu/rpc/rpc_header.proto only through the money library.
krpc_add_library(till PROTOS till.proto DEPS money OPTIONS skip_streaming)
add_executable(shop_main shop.cc)
target_link_libraries(shop_main PRIVATE till)

add_subdirectory(foreign)
add_subdirectory(stubs_only)
