krpc_label_folder(outside)

set(tests "${PROJECT_SOURCE_DIR}/tests")
set(environment "KRPC_BUILD_DIR=${PROJECT_BINARY_DIR}" "KRPC_TPCH_DIR=${KRPC_TPCH_DIR}" "JAVA_HOME=${KRPC_JAVA_HOME}"
                "PYTHONPATH=${tests}/services/daemon:${tests}/bench/programs:${tests}/interop")
# One process runs them all, so that they share a cluster.
foreach(name IN ITEMS krpc_sql_test krpc_sql_full_test)
  add_test(NAME ${name} COMMAND "${KRPC_DUCKDB_PYTHON}" -B -m unittest discover -v -p *_test.py
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
# The costs start the longest tests first.
set_tests_properties(krpc_sql_test PROPERTIES COST 1000 TIMEOUT 1800 ENVIRONMENT "${environment}")
set_tests_properties(krpc_sql_full_test PROPERTIES TIMEOUT 7200 LABELS full
                     ENVIRONMENT "${environment};KRPC_SQL_SCALE=10")

add_test(NAME krpc_soak_test COMMAND "${KRPC_DUCKDB_PYTHON}" -B -m unittest soak
         WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(krpc_soak_test PROPERTIES COST 900 TIMEOUT 900 ENVIRONMENT "${environment}")
