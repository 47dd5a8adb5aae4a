# The manual quotes these programs, and the tests run them. calculator/ is also a project of its own.

krpc_add_library(krpc_example_stubs PROTOS calculator/calculator.proto IMPORT_DIRS calculator)
krpc_own_target(krpc_example_stubs)

function(krpc_add_example name source)
  add_executable(${name} "${source}")
  krpc_own_target(${name})
  target_link_libraries(${name} PRIVATE krpc_example_stubs)
  if(KRPC_BUILD_TESTS)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 120)
  endif()
endfunction()

krpc_add_example(krpc_demo demo/demo.cc)
krpc_add_example(krpc_example_calculator calculator/calculator.cc)

file(GLOB examples CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM examples "${CMAKE_CURRENT_SOURCE_DIR}/compression.cc" "${CMAKE_CURRENT_SOURCE_DIR}/grpc.cc"
  "${CMAKE_CURRENT_SOURCE_DIR}/monitoring.cc" "${CMAKE_CURRENT_SOURCE_DIR}/testing.cc")
foreach(example IN LISTS examples)
  cmake_path(GET example STEM stem)
  krpc_add_example(krpc_example_${stem} "${example}")
endforeach()

target_link_libraries(krpc_example_reflection PRIVATE krpc::reflection)

krpc_add_library(krpc_example_log_stubs PROTOS streams/log.proto IMPORT_DIRS streams)
krpc_own_target(krpc_example_log_stubs)
krpc_add_example(krpc_example_streams streams/log.cc)
target_link_libraries(krpc_example_streams PRIVATE krpc_example_log_stubs)

add_subdirectory(store)  # A project of its own too. Its tests are in tests/runtime/store.
krpc_own_target(store_rpc)
krpc_own_target(store)

if(KRPC_BUILD_TESTS)
  add_subdirectory(mocks)
endif()

if(TARGET krpc::compression)
  krpc_add_example(krpc_example_compression compression.cc)
  target_link_libraries(krpc_example_compression PRIVATE krpc::compression)
endif()

if(TARGET krpc::http)
  krpc_add_example(krpc_example_grpc grpc.cc)
  target_link_libraries(krpc_example_grpc PRIVATE krpc::http)
endif()

if(TARGET krpc::status_http)
  krpc_add_example(krpc_example_monitoring monitoring.cc)
  target_link_libraries(krpc_example_monitoring PRIVATE krpc::status_http)
endif()

if(TARGET krpc::testing)
  krpc_add_example(krpc_example_testing testing.cc)
  target_link_libraries(krpc_example_testing PRIVATE krpc::testing)
endif()

if(TARGET krpc::exchange)
  add_subdirectory(exchange)
endif()

if(TARGET krpc::control)
  add_subdirectory(control)
endif()

if(TARGET krpc::catalog)
  add_subdirectory(catalog)
endif()

if(TARGET krpc::jni)
  add_subdirectory(jni)  # A project of its own too. tests/jni/host/install_test.py runs it.
  krpc_own_target(krpc_example_jni)
endif()

if(TARGET krpc::admission)
  add_subdirectory(admission)
endif()

if(TARGET krpc::exchange)
  add_subdirectory(filters)
endif()
