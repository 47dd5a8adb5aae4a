# krpc::daemon holds the stubs for clients of krpcd. The other libraries here are parts of the two programs.

krpc_add_service_library(daemon
  PROTOS krpc/daemon/daemon_service.proto krpc/daemon/sql_service.proto PUBLIC krpc::common)

find_package(CLI11 REQUIRED)
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
find_package(krpc_libedit REQUIRED)
set(BUILD_SHARED_LIBS OFF)

krpc_add_library(krpc_daemon_state PROTOS src/shared/state.proto IMPORT_DIRS src)
krpc_own_target(krpc_daemon_state)

function(krpc_add_daemon_library folder)
  krpc_add_program_part(krpc_daemon_${folder} ${folder} ${ARGN})
  target_link_libraries(krpc_daemon_${folder} PUBLIC krpc::daemon)
endfunction()

krpc_add_daemon_library(shared
  SOURCES cluster_dir.cc files.cc role_name.cc security.cc
  LIBRARIES krpc_daemon_state)
krpc_add_daemon_library(sql SOURCES sql_service.cc statement.cc)
krpc_add_daemon_library(query
  SOURCES dispatcher.cc execution.cc profile.cc query_options.cc query_runner.cc results.cc write_folder.cc
  LIBRARIES krpc_daemon_shared krpc_daemon_sql krpc_exec_files krpc_exec_schedule krpc::admission krpc::control)
target_include_directories(krpc_daemon_query PUBLIC "${PROJECT_SOURCE_DIR}/services/catalog/src")
krpc_add_daemon_library(krpcd
  SOURCES admission.cc catalog.cc coordinator.cc executor.cc java.cc listen_address.cc process.cc serve.cc
  LIBRARIES krpc_exec_run krpc_daemon_query krpc::admission krpc::catalog krpc::control krpc::exchange
            krpc::reflection)
krpc_add_daemon_library(cluster
  SOURCES interrupts.cc launch.cc line_editor.cc output.cc printer.cc screen_text.cc script.cc shell.cc
          sql.cc sql_client.cc sql_runner.cc start.cc status.cc stop.cc
  LIBRARIES krpc_daemon_shared krpc::libedit)

krpc_add_daemon_library(pages
  SOURCES jvm.cc pools.cc query_pages.cc readings.cc
  LIBRARIES krpc_daemon_query krpc_exec_run krpc::admission krpc::jni krpc::status_http)
target_link_libraries(krpc_daemon_krpcd PUBLIC krpc_daemon_pages)

add_executable(krpcd src/krpcd/main.cc)
target_link_libraries(krpcd PRIVATE krpc_daemon_krpcd)
if(KRPC_BUILD_LIBHDFS)
  add_dependencies(krpcd krpc_libhdfs)
endif()

add_executable(krpc_cluster src/cluster/main.cc)
target_link_libraries(krpc_cluster PRIVATE krpc_daemon_cluster)
set_target_properties(krpc_cluster PROPERTIES OUTPUT_NAME krpc-cluster)
add_dependencies(krpc_cluster krpcd)

file(RELATIVE_PATH to_libraries "${CMAKE_INSTALL_PREFIX}/bin" "${CMAKE_INSTALL_FULL_LIBDIR}")
foreach(program IN ITEMS krpcd krpc_cluster)
  krpc_own_target(${program})
  target_link_libraries(${program} PRIVATE CLI11::CLI11)
  target_compile_definitions(${program} PRIVATE KRPC_VERSION_TEXT="${PROJECT_VERSION}")
  # From bin/ they find each other, libhdfs and the jars, built or installed.
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  set_property(TARGET ${program} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_libraries}")
endforeach()

set_property(TARGET krpcd APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib/krpc/duckdb")

if(KRPC_INSTALL)
  install(TARGETS krpcd krpc_cluster DESTINATION bin)
endif()
