# In bin/, from where it finds the jars as an installed program would.
add_executable(krpc_example_catalog catalog.cc)
krpc_own_target(krpc_example_catalog)
target_link_libraries(krpc_example_catalog PRIVATE krpc::catalog)
set_target_properties(krpc_example_catalog PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
