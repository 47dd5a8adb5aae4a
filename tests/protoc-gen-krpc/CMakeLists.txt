# The Python tests run protoc and a compiler. Those of one process share a precompiled header.
get_property(protoc GLOBAL PROPERTY KRPC_PROTOC)
set(tools
  "KRPC_PLUGIN=$<TARGET_FILE:krpc::protoc-gen-krpc>"
  "KRPC_PROTOC=${protoc}"
  "KRPC_CXX=${CMAKE_CXX_COMPILER}"
  "KRPC_PROTOBUF_INCLUDE=$<TARGET_PROPERTY:protobuf::libprotobuf,INTERFACE_INCLUDE_DIRECTORIES>"
  PYTHONDONTWRITEBYTECODE=1)
add_test(NAME generator_cases_test COMMAND Python3::Interpreter -m unittest test_cases
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
file(GLOB modules RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS test_*.py)
list(REMOVE_ITEM modules test_cases.py)
add_test(NAME generator_test COMMAND Python3::Interpreter -m unittest ${modules}
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME generator_standalone_test COMMAND Python3::Interpreter -m unittest standalone_test
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(generator_cases_test generator_test generator_standalone_test
  PROPERTIES ENVIRONMENT "${tools}" TIMEOUT 900)
set_tests_properties(generator_cases_test PROPERTIES LABELS outside)
set_tests_properties(generator_standalone_test PROPERTIES LABELS full)
execute_process(COMMAND "${protoc}" --version OUTPUT_VARIABLE protoc_version)
if(protoc_version MATCHES " 3\\.21\\.")
  add_test(NAME generator_oldest_protobuf_test COMMAND Python3::Interpreter -m unittest oldest_protobuf_test
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(generator_oldest_protobuf_test PROPERTIES ENVIRONMENT "${tools}" TIMEOUT 900 LABELS outside)
endif()

# One program cannot hold two files named case.proto, so the first two go by their folders.
krpc_add_library(krpc_generator_cases PROTOS cases/no_package/case.proto cases/keyword_methods/case.proto
  IMPORT_DIRS cases)
krpc_add_library(krpc_generator_related
  PROTOS
    cases/related_packages/case.proto
    cases/related_packages/shop/types/order.proto
    cases/related_packages/shopping/cart.proto
  IMPORT_DIRS cases/related_packages)
krpc_add_library(krpc_generator_kudu_style PROTOS kudu_style/data_stream_service.proto IMPORT_DIRS kudu_style
  OPTIONS kudu_forms)
krpc_add_gtest(generated_calls_test
  SOURCES generated_calls_test.cc kudu_style_test.cc
  LIBRARIES krpc_generator_cases krpc_generator_related krpc_generator_kudu_style krpc::kudu_compat)

add_test(NAME kudu_fwd_is_cxx17_test
  COMMAND "${CMAKE_CXX_COMPILER}" -std=c++17 -pedantic-errors -fsyntax-only -x c++ -include kudu/rpc/fwd.h /dev/null
          "-I${PROJECT_SOURCE_DIR}/runtime/include" "-I${PROJECT_SOURCE_DIR}/runtime/kudu_compat/include")

krpc_add_library(krpc_generator_foreign PROTOS foreign/vault.proto foreign/kudu/rpc/rpc_header.proto
  IMPORT_DIRS foreign)
krpc_add_gtest(foreign_header_test SOURCES foreign_header_test.cc LIBRARIES krpc_generator_foreign)
