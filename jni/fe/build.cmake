# Builds the jars, unless OUTPUT has those of the same sources. Several build folders may share one OUTPUT.
# Usage: cmake -DMAVEN=program -DPROTOC=program -DOUTPUT=folder -P build.cmake

cmake_minimum_required(VERSION 3.25)

cmake_path(SET services NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../../services")
set(fe_proto_dirs "${services}/common/proto" "${services}/catalog/proto")
set(fe_protos "${services}/common/proto/krpc/common.proto")
foreach(name IN ITEMS frontend internal/hosting internal/plan objects requests)
  list(APPEND fe_protos "${services}/catalog/proto/krpc/catalog/${name}.proto")
endforeach()
file(GLOB_RECURSE fe_sources "${CMAKE_CURRENT_LIST_DIR}/src/*")
list(APPEND fe_sources ${fe_protos} "${CMAKE_CURRENT_LIST_DIR}/pom.xml" "${CMAKE_CURRENT_LIST_FILE}")

set(digests "")
foreach(file IN LISTS fe_sources)
  file(SHA256 "${file}" digest)
  string(APPEND digests "${digest} ${file}\n")
endforeach()

file(LOCK "${OUTPUT}" DIRECTORY)
if(EXISTS "${OUTPUT}/built-from" AND EXISTS "${OUTPUT}/jars/krpc-fe.jar")
  file(READ "${OUTPUT}/built-from" old_digests)
  if(digests STREQUAL old_digests)
    return()
  endif()
endif()

execute_process(COMMAND "${PROTOC}" --version OUTPUT_VARIABLE protoc_version COMMAND_ERROR_IS_FATAL ANY)
if(NOT protoc_version MATCHES " 3\\.21\\.")
  message(FATAL_ERROR "The jars need protoc 3.21, to match protobuf-java in pom.xml, but this is ${protoc_version}"
                      "Set KRPC_FE_PROTOC to one.")
endif()

# Maven would leave behind the classes of a source, or the jar of a version, that has gone.
foreach(name IN ITEMS built-from generated target jars test-jars)
  file(REMOVE_RECURSE "${OUTPUT}/${name}")
endforeach()
file(MAKE_DIRECTORY "${OUTPUT}/generated")
list(TRANSFORM fe_proto_dirs PREPEND -I)
execute_process(COMMAND "${PROTOC}" ${fe_proto_dirs} "--java_out=${OUTPUT}/generated" ${fe_protos}
                COMMAND_ERROR_IS_FATAL ANY)

# The run is too short for the optimizing compiler to pay.
set(ENV{MAVEN_OPTS} "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC $ENV{MAVEN_OPTS}")
execute_process(COMMAND "${MAVEN}" --batch-mode --no-transfer-progress --strict-checksums
                        --file "${CMAKE_CURRENT_LIST_DIR}/pom.xml" "-Dkrpc.output=${OUTPUT}" package
                OUTPUT_VARIABLE log ERROR_VARIABLE log RESULT_VARIABLE failed)
if(failed)
  message(NOTICE "${log}")
  message(FATAL_ERROR "Maven could not build the front end.")
endif()
file(WRITE "${OUTPUT}/built-from" "${digests}")
