# The parts of krpcd that run queries. They are not installed as libraries.

set(BUILD_SHARED_LIBS OFF)

krpc_add_library(krpc_exec_messages PROTOS src/schedule/schedule.proto IMPORT_DIRS src DEPS krpc::catalog)
krpc_own_target(krpc_exec_messages)

add_subdirectory(duckdb)
find_package(ZLIB REQUIRED)

krpc_add_program_part(krpc_exec_schedule schedule
  SOURCES layout.cc plan_check.cc scheduler.cc types.cc LIBRARIES krpc_exec_messages krpc::exchange)
krpc_add_program_part(krpc_exec_duck duck
  SOURCES api.cc connection.cc database.cc functions.cc memory_meter.cc plain_text.cc quote.cc vectors.cc
  LIBRARIES krpc::exchange)
target_link_libraries(krpc_exec_duck PRIVATE krpc_duckdb)
krpc_add_program_part(krpc_exec_files files
  SOURCES csv_file.cc csv_scan.cc fields.cc infer.cc parquet_scan.cc parquet_types.cc paths.cc scan.cc sql.cc
          text_types.cc text_values.cc tidy_copy.cc words.cc
  LIBRARIES krpc_exec_duck krpc_exec_schedule ZLIB::ZLIB)
krpc_add_program_part(krpc_exec_run run
  SOURCES build.cc engine.cc host_work.cc inputs.cc instance.cc join_builders.cc memory_shares.cc query_run.cc
          range_condition.cc scratch_folder.cc stream_sinks.cc table_sink.cc
  LIBRARIES krpc_exec_duck krpc_exec_files krpc_exec_schedule krpc::control)
