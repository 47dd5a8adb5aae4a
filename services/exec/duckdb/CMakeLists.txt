# The target krpc_duckdb links to DuckDB, which the build fetches into KRPC_DUCKDB_HOME.
# Installed programs find it in ../lib/krpc/duckdb.

set(KRPC_DUCKDB_HOME "${PROJECT_BINARY_DIR}/duckdb" CACHE PATH "Where to put DuckDB. Build folders can share one")

# The script returns at once if its work is done.
add_custom_target(krpc_fetch_duckdb
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/fetch.sh" "${KRPC_DUCKDB_HOME}" "${CMAKE_SYSTEM_PROCESSOR}"
  BYPRODUCTS "${KRPC_DUCKDB_HOME}/lib/libduckdb.so" "${KRPC_DUCKDB_HOME}/include/duckdb.h"
  COMMENT "Providing DuckDB" VERBATIM)

add_library(krpc_duckdb INTERFACE)
add_dependencies(krpc_duckdb krpc_fetch_duckdb)
target_include_directories(krpc_duckdb SYSTEM INTERFACE "${KRPC_DUCKDB_HOME}/include")
target_link_libraries(krpc_duckdb INTERFACE "${KRPC_DUCKDB_HOME}/lib/libduckdb.so")

if(KRPC_INSTALL)
  install(DIRECTORY "${KRPC_DUCKDB_HOME}/lib/" DESTINATION lib/krpc/duckdb)
endif()
