# All that the services may include beside the public API: common/, and the runtime's base/ through a link, which keeps
# the rest of its sources out of reach.
set(KRPC_SERVICE_INCLUDES "${CMAKE_CURRENT_SOURCE_DIR}/common/src" "${CMAKE_CURRENT_BINARY_DIR}/shared")
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/shared")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/runtime/src/base" "${CMAKE_CURRENT_BINARY_DIR}/shared/base" SYMBOLIC)

# krpc_add_service_library(NAME PROTOS file... SOURCES file... [PUBLIC target...] [PRIVATE target...])
#
# Adds krpc::NAME from the current folder's include/, proto/ and src/. PROTOS are named as they are imported.
function(krpc_add_service_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PROTOS;SOURCES;PUBLIC;PRIVATE")
  set(target krpc_${name})
  list(TRANSFORM arg_PROTOS PREPEND proto/)
  krpc_add_library(${target} PROTOS ${arg_PROTOS} IMPORT_DIRS proto DEPS ${arg_PUBLIC})
  add_library(krpc::${name} ALIAS ${target})
  krpc_own_target(${target})
  krpc_register_schemas_once(${target})
  target_sources(${target} PRIVATE ${arg_SOURCES})
  target_include_directories(${target}
    PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
    PRIVATE src ${KRPC_SERVICE_INCLUDES})
  target_link_libraries(${target} PRIVATE glog::glog ${arg_PRIVATE})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set_property(GLOBAL APPEND PROPERTY KRPC_SERVICE_LIBRARIES ${name})
endfunction()

# krpc_add_program_part(TARGET FOLDER SOURCES file... [LIBRARIES target...]) makes a library from files of src/FOLDER.
function(krpc_add_program_part target folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM arg_SOURCES PREPEND src/${folder}/)
  add_library(${target} STATIC ${arg_SOURCES})
  krpc_own_target(${target})
  target_include_directories(${target} PUBLIC src ${KRPC_SERVICE_INCLUDES})
  target_link_libraries(${target} PUBLIC krpc::runtime glog::glog ${arg_LIBRARIES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

add_subdirectory(common)
if(KRPC_BUILD_EXCHANGE)
  add_subdirectory(exchange)
endif()
if(KRPC_BUILD_CONTROL)
  add_subdirectory(control)
endif()
if(KRPC_BUILD_ADMISSION)
  add_subdirectory(admission)
endif()
if(KRPC_BUILD_CATALOG)
  add_subdirectory(catalog)
endif()
if(KRPC_BUILD_DAEMONS)
  add_subdirectory(exec)
  add_subdirectory(daemon)
endif()
